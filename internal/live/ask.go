package live

import (
	"context"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/internal/client"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// answerWithin bounds the wait for a coordinator or a worker, which may be suspended or have died.
const answerWithin = 3 * time.Second

// ask puts a question to the coordinator.
func ask[Q, A any](ctx context.Context, conn *broker.Conn, call broker.Call[Q, A], question Q) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	return call.Ask(ctx, conn, question)
}

// askWorker puts a question to one worker.
func askWorker[Q, A any](ctx context.Context, conn *broker.Conn, call broker.WorkerCall[Q, A], worker string, question Q) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	return call.Ask(ctx, conn, worker, question)
}

// attempt is one that a worker holds, or whose row is being written.
type attempt struct {
	schema.Progress
	host   string
	silent bool // its worker does not answer, so it may not have started
}

// present is what a job's coordinator and workers have told of the tasks that have not ended.
type present struct {
	conn *broker.Conn // nil if the coordinator was not reached
	schema.Backlog
	attempts map[uint32]attempt
}

// askPresent asks the coordinator.
func askPresent(ctx context.Context, dir *jobdir.Dir) *present {
	p := &present{attempts: map[uint32]attempt{}}
	conn, err := client.DialWithin(ctx, dir, answerWithin)
	if err == nil {
		if p.Backlog, err = ask(ctx, conn, broker.Backlog, struct{}{}); err != nil {
			conn.Close()
		}
	}
	if err != nil {
		p.Backlog = schema.Backlog{Rest: schema.NotRunning}
		if dir.Live() {
			p.Rest = schema.Wait{Kind: schema.ForUnknown, Text: "what cannot be told: the job does not answer, so it may be running"}
		}
		return p
	}
	p.conn = conn
	for id := range roaring.Values(p.Ending) {
		p.note(attempt{Progress: schema.Progress{ID: uint64(id), Ended: true}})
	}
	return p
}

// askWorkers asks those that hold some of the wanted tasks, or with nil any. To measure takes them 0.2 s.
func (p *present) askWorkers(ctx context.Context, wanted *roaring.Bitmap, measure bool) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, holder := range p.Holders {
		if wanted == nil || wanted.Intersects(holder.IDs) {
			asking.Go(func() {
				attempts := askHolder(ctx, p.conn, holder, measure)
				mu.Lock()
				defer mu.Unlock()
				for _, a := range attempts {
					p.note(a)
				}
			})
		}
	}
	asking.Wait()
}

// runs reports whether a worker has started the next attempt of a task. An earlier one has got its row meanwhile.
func (p *present) runs(id uint32, next int) bool {
	a, held := p.attempts[id]
	return held && (a.Attempt == 0 || a.Attempt >= next)
}

// note keeps the latest attempt of each task.
func (p *present) note(a attempt) {
	if known, found := p.attempts[uint32(a.ID)]; !found || a.Attempt > known.Attempt || a.Attempt == known.Attempt && !a.Ended {
		p.attempts[uint32(a.ID)] = a
	}
}

func askHolder(ctx context.Context, conn *broker.Conn, holder schema.Holder, measure bool) (attempts []attempt) {
	for question := (schema.ActivityQuery{Measure: measure}); ; {
		page, err := askWorker(ctx, conn, broker.Activity, holder.Worker, question)
		if err != nil {
			for id := range roaring.Values(holder.IDs) {
				attempts = append(attempts, attempt{Progress: schema.Progress{ID: uint64(id)}, host: holder.Host, silent: true})
			}
			return attempts
		}
		for _, progress := range page.Attempts {
			attempts, question.After = append(attempts, attempt{Progress: progress, host: holder.Host}), progress.ID
		}
		if !page.More {
			return attempts
		}
	}
}

func (p *present) close() {
	if p.conn != nil {
		p.conn.Close()
	}
}
