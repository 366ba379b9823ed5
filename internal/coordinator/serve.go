package coordinator

import (
	"cmp"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/internal/store/fence"
	"salvo/schema"
)

// serve answers workers and clients.
func (j *job) serve() error {
	b := j.broker
	b.OnDropped(func(err error) { j.sayf("messages were dropped, which delays their tasks: %v", err) })
	return errors.Join(
		broker.Terms.Serve(b, j.roster.Terms),
		broker.Heartbeat.Serve(b, func(beat schema.Heartbeat) (schema.Orders, error) {
			orders, err := j.roster.Heartbeat(beat)
			orders.StartWithin = max(j.lock.SureFor(), 1)
			return orders, err
		}),
		broker.Claim.Serve(b, func(claim schema.Claim) (struct{}, error) {
			if j.ledger.Claim(claim.Worker, []uint64{claim.Assignment}, time.Now()) {
				b.Nudge(claim.Worker)
			}
			return struct{}{}, nil
		}),
		broker.Upload.Serve(b, j.collector.Reserve),
		broker.Store.Serve(b, func(chunk schema.Chunk) (struct{}, error) { return struct{}{}, j.collector.Store(chunk) }),
		broker.Add.Serve(b, j.add),
		broker.Steer.Serve(b, j.steer),
		j.serveViews(),
		broker.Describe.Serve(b, func(struct{}) (schema.Run, error) { return j.describe(), nil }),
	)
}

// add gives an empty receipt if another run has taken the job over. The client then tries
// again, and reaches that run once this one has exited.
func (j *job) add(batch schema.Batch) (receipt schema.Receipt, err error) {
	if err = j.collector.Check(); err == nil {
		receipt, err = j.intake.Add(batch)
	}
	if err == nil && receipt.First == 0 {
		return receipt, nil
	}
	lost := j.lock.Confirm()
	if errors.Is(lost, fence.ErrLost) {
		return schema.Receipt{}, nil
	}
	return receipt, cmp.Or(err, lost)
}

func (j *job) steer(request schema.Request) (answer schema.Answer, err error) {
	switch verb := request.Verb; {
	case verb == schema.VerbClose:
		return answer, cmp.Or(j.intake.AcceptCut(), j.intake.Close())
	case verb == schema.VerbPause, verb == schema.VerbUnpause:
		defer j.awaitObeyed()
		return answer, j.roster.Pause(request.Filter.Hosts, verb == schema.VerbPause)
	case verb == schema.VerbReplay:
		if j.stopMode() != schema.Work {
			return schema.Answer{Ending: true}, nil
		}
		return j.intake.Replay(j.feeding.ctx, request)
	case verb != schema.VerbCancel:
		return answer, errors.New("the job runs an older salvo, which cannot do that")
	case !request.Filter.IsZero():
		return j.cancelTasks(request.Filter)
	case request.Drain:
		j.hurry()
		j.stop(schema.Drain, "cancelled")
		j.awaitObeyed()
	default:
		j.hurry()
		j.stop(schema.Stop, "cancelled")
	}
	return answer, nil
}

// awaitObeyed lets a user rely on an order once it is answered. It waits only a
// few beats for a worker that is silent.
func (j *job) awaitObeyed() {
	for giveUp := time.Now().Add(3 * j.broker.Access().Beat()); !j.roster.Count().Obeyed && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond)
	}
}

func (j *job) withdraw(ids *roaring.Bitmap) {
	if workers := j.ledger.Withdraw(ids); len(workers) > 0 {
		j.broker.Nudge(workers...)
	}
}

func (j *job) cancelTasks(filter schema.Filter) (schema.Answer, error) {
	answer, workers, err := j.intake.Cancel(j.collecting.ctx, j.ledger, filter)
	if len(workers) > 0 {
		j.broker.Nudge(workers...)
	}
	return answer, err
}
