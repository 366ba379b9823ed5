package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"salvo/schema"
)

// Call is a question of type Q that a coordinator answers with an A.
type Call[Q, A any] struct {
	name     string
	parallel bool // questions are answered side by side, and not one at a time
}

// The calls that a coordinator answers.
var (
	Terms     = Call[schema.Hello, schema.Terms]{name: "terms"}
	Heartbeat = Call[schema.Heartbeat, schema.Orders]{name: "heartbeat"}
	Claim     = Call[schema.Claim, struct{}]{name: "claim"}
	Upload    = Call[int64, schema.Room]{name: "upload"} // asks with the size of the output
	Store     = Call[schema.Chunk, struct{}]{name: "store"}
	Add       = Call[schema.Batch, schema.Receipt]{name: "add", parallel: true} // so that one sync serves many
	Steer     = Call[schema.Request, schema.Answer]{name: "steer"}
	Describe  = Call[struct{}, schema.Run]{name: "describe"}
)

// The calls by which a view learns from the coordinator what has not ended.
var (
	Backlog = Call[struct{}, schema.Backlog]{name: "backlog"}
	Parents = Call[*roaring.Bitmap, schema.Parentage]{name: "parents"}
	Locate  = Call[uint64, schema.Holder]{name: "locate"} // asks with a task's id; the Worker is empty if none has it
)

// ErrRefused marks an error that the coordinator gave as its answer. After any
// other, the question may or may not have reached it.
var ErrRefused = errors.New("refused")

type refusal string

func (r refusal) Error() string      { return string(r) }
func (refusal) Is(target error) bool { return target == ErrRefused }

type reply[A any] struct {
	Answer  A
	Refusal string
	Long    *longAnswer `msgpack:",omitempty"` // stands for a reply that one message cannot carry
}

// Ask waits for the coordinator's answer.
func (call Call[Q, A]) Ask(ctx context.Context, c *Conn, question Q) (A, error) {
	var r reply[A]
	data, err := msgpack.Marshal(question)
	if err != nil {
		return r.Answer, err
	}
	msg, err := c.request(ctx, call.name, data)
	switch {
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrConnectionClosed):
		err = ErrGone
	case errors.Is(err, nats.ErrMaxPayload):
		err = refusal(fmt.Sprintf("%d bytes are more than the NATS server takes in one message", len(data)))
	case err == nil:
		if err = msgpack.Unmarshal(msg.Data, &r); err == nil && r.Long != nil {
			if data, err = r.Long.fetch(ctx, c); err == nil {
				err = msgpack.Unmarshal(data, &r)
			}
		}
		if r.Refusal != "" {
			err = refusal(r.Refusal)
		}
	}
	return r.Answer, err
}

// Tell sends the question and wants no answer.
func (call Call[Q, A]) Tell(c *Conn, question Q) error {
	data, err := msgpack.Marshal(question)
	if err != nil {
		return err
	}
	return c.nats.Publish(c.subject(call.name), data)
}

// Serve answers the call from now on, until the broker closes.
func (call Call[Q, A]) Serve(b *Broker, answer func(Q) (A, error)) error {
	_, err := b.subscribe(b.subject(call.name), func(msg *nats.Msg) {
		b.mu.Lock()
		closed := b.closed
		if !closed {
			b.answering.Add(1)
		}
		b.mu.Unlock()
		switch {
		case closed:
		case call.parallel:
			go call.respond(b, msg, answer)
		default:
			call.respond(b, msg, answer)
		}
	})
	if err == nil {
		// Until the server has the subscription, it tells askers that nobody answers.
		_ = b.nats.Flush() // after a failover, nats.go sends it again
	}
	return err
}

func (call Call[Q, A]) respond(b *Broker, msg *nats.Msg, answer func(Q) (A, error)) {
	defer b.answering.Done()
	var question Q
	var r reply[A]
	err := msgpack.Unmarshal(msg.Data, &question)
	if err == nil {
		r.Answer, err = answer(question)
	}
	if err != nil {
		r.Refusal = err.Error()
	}
	if msg.Reply == "" {
		return
	}
	data, err := msgpack.Marshal(r)
	if err == nil && len(data) > b.MaxMessage() {
		data, err = msgpack.Marshal(reply[A]{Long: b.long.keep(data, b.MaxMessage()/2)})
	}
	if err = errors.Join(err, msg.Respond(data)); err != nil {
		b.log.Error("answer lost", "call", call.name, "error", err)
	}
}

const (
	nudgeSubject = "nudge."
	everyWorker  = "all"
)

// Nudge asks these workers, or with none named every worker, for a heartbeat now, because
// their orders have changed.
func (b *Broker) Nudge(workers ...string) {
	if len(workers) == 0 {
		workers = []string{everyWorker}
	}
	for _, worker := range workers {
		_ = b.nats.Publish(b.subject(nudgeSubject+worker), nil) // the next heartbeat comes anyway
	}
}

// OnNudge calls nudged at each Nudge for a worker.
func (c *Conn) OnNudge(worker string, nudged func()) error {
	for _, name := range []string{worker, everyWorker} {
		if _, err := c.subscribe(c.subject(nudgeSubject+name), func(*nats.Msg) { nudged() }); err != nil {
			return err
		}
	}
	return nil
}
