package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"salvo/broker"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
)

const (
	// witnessWithin bounds the wait for a coordinator whose heartbeat is old.
	witnessWithin = 3 * time.Second
	// verdictLasts spares the coordinator and the scheduler a question at each look.
	verdictLasts = 10 * time.Second
)

// Watch makes dir ask the coordinator, and then the scheduler, before it takes a coordinator
// for dead by the age of its heartbeat. Call it before dir is shared.
func Watch(dir *jobdir.Dir, env []string) {
	var mu sync.Mutex // callers wait for one answer
	var about string
	var asked time.Time
	var lives bool
	dir.Witness = func(token string, batch jobdir.Batch) bool {
		mu.Lock()
		defer mu.Unlock()
		if token != about || time.Since(asked) > verdictLasts {
			lives = coordinatorLives(dir, token, batch, env)
			about, asked = token, time.Now()
		}
		return lives
	}
}

func coordinatorLives(dir *jobdir.Dir, holder string, batch jobdir.Batch, env []string) bool {
	err := askCoordinator(dir, holder)
	switch {
	case err == nil:
		return true
	case errors.Is(err, broker.ErrGone) && !errors.Is(err, context.DeadlineExceeded), batch.ID == "":
		return false // a batch job can outlive a coordinator that was killed in it
	}
	ctx, cancel := context.WithTimeout(context.Background(), queueAnswerWithin)
	defer cancel()
	// A batch job that was requeued has its old id, and must not wait for itself.
	if own, err := scheduler.Detect(ctx, scheduler.Options{Env: env}); err == nil && own.JobID == batch.ID {
		return false
	}
	state, _ := submit.StateOf(ctx, batch, env) // with no answer, the heartbeat decides
	return state == submit.Running || state == submit.Held
}

func askCoordinator(dir *jobdir.Dir, holder string) error {
	access, err := accessOf(dir, holder)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), witnessWithin)
	defer cancel()
	conn, err := broker.Dial(ctx, access)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = broker.Describe.Ask(ctx, conn, struct{}{})
	return err
}
