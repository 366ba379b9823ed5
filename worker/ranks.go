package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"salvo/broker"
	"salvo/schema"
	"salvo/worker/mpi"
	"salvo/worker/process"
)

// lead is the first worker's side of one attempt at an MPI task, which may have no other.
type lead struct {
	session *session
	gang    uint64
	mark    string
	parts   []schema.Part
	serial  atomic.Int64
	share   *share

	// broken is done once any of the other workers has gone, and each of present once its part's has.
	broken  context.Context
	breakUp context.CancelFunc
	present []context.Context
	lose    []context.CancelFunc
}

func (s *session) newLead(gang uint64, mark string, parts []schema.Part) *lead {
	l := &lead{session: s, gang: gang, mark: mark, parts: parts}
	l.broken, l.breakUp = context.WithCancel(s.alive)
	for range parts {
		present, lose := context.WithCancel(s.alive)
		l.present, l.lose = append(l.present, present), append(l.lose, lose)
	}
	return l
}

// noteGone ends the attempt, if any workers have gone.
func (l *lead) noteGone(workers []string) {
	for i, part := range l.parts {
		if slices.Contains(workers, part.Worker) {
			l.lose[i]()
		}
	}
	if len(workers) > 0 {
		l.breakUp()
	}
}

func (l *lead) close() {
	l.breakUp()
	for _, lose := range l.lose {
		lose()
	}
}

// runRanks runs an MPI task, with its usual variables in env, and records the attempt in e once none
// of its processes is left on any host.
func (s *session) runRanks(r *run, env []string, e *entry) process.Outcome {
	task, l := r.heldTask.task(), r.heldTask.assignment.lead
	if l == nil {
		l = s.newLead(0, rand.Text()[:16], []schema.Part{{Worker: s.id, Host: s.node.Name, Ranks: task.Ranks}})
	}
	defer l.close()
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	defer context.AfterFunc(l.broken, stop)()

	outcome := l.run(ctx, task, r, env)
	broken := l.broken.Err() != nil
	lost := l.end(&outcome)
	if lost == "" && broken {
		lost = "one of its workers was lost"
	}
	s.record(e, r.heldTask, &outcome)
	e.result.Ranks, e.lost = schema.FormatParts(l.parts), lost
	return outcome
}

func (l *lead) run(ctx context.Context, task *schema.Task, r *run, env []string) process.Outcome {
	s, failed := l.session, func(err error) process.Outcome {
		return process.Outcome{Start: time.Now(), Exit: schema.NoExit, Reason: err.Error()}
	}
	var err error
	if l.share, err = s.newShare(context.Background(), task, l.parts[0].Ranks, r.grant, env, l.mark); err != nil {
		return failed(err)
	}
	own, folder := l.share.task, l.share.folder
	var variables []string
	if own.Command, variables, err = folder.Prepare(task, l.parts, slices.Concat(s.node.env, env, task.Env), s.node.view); err != nil {
		return failed(err)
	}
	// The task's own variables come last, but its PATH already stands in the one of variables.
	own.Env = slices.DeleteFunc(slices.Clone(task.Env), func(entry string) bool { return strings.HasPrefix(entry, "PATH=") && entry != "PATH=" })
	given := map[string]bool{}
	for _, entry := range slices.Concat(s.node.env, env, variables, task.Env) {
		given[entry] = true
	}
	if err := folder.Serve(func(ctx context.Context, request mpi.Request) mpi.Reply { return l.relay(ctx, request, given) }); err != nil {
		return failed(err)
	}
	judge := folder.WatchForSingleRank(task)
	outcome := s.node.run(ctx, &own, r.grant, slices.Concat(env, variables))
	judge(&outcome)
	return outcome
}

// relay has one of the attempt's workers run a command, in its own node's environment and with what
// the task has changed of the one that it was given.
func (l *lead) relay(ctx context.Context, request mpi.Request, given map[string]bool) mpi.Reply {
	part := slices.IndexFunc(l.parts, func(p schema.Part) bool { return p.Host == request.Host })
	if part < 0 {
		part = slices.IndexFunc(l.parts, func(p schema.Part) bool { return mpi.SameHost(p.Host, request.Host) })
	}
	if part < 0 {
		return mpi.Reply{Exit: noConnection, Stderr: []byte("salvo: " + request.Host + " is not one of this task's hosts\n")}
	}
	call := schema.GangCall{Gang: l.gang, Serial: int(l.serial.Add(1)), Command: request.Command}
	call.Env = slices.DeleteFunc(request.Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return given[entry] || slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_", "SALVO_ORIGIN"}, name)
	})
	stopping := call
	stopping.Stop = true
	defer context.AfterFunc(ctx, func() { _, _ = l.askOnce(part, stopping) })() // if that is lost, the next call says the same
	answer, err := l.ask(part, func() schema.GangCall {
		call.Stop = ctx.Err() != nil
		return call
	})
	if err != nil {
		return mpi.Reply{Exit: noConnection, Stderr: []byte("salvo: cannot run a command on " + request.Host + ": " + err.Error() + "\n")}
	}
	return mpi.Reply{Exit: answer.Exit, Stdout: answer.Stdout, Stderr: answer.Stderr}
}

func (l *lead) askOnce(part int, call schema.GangCall) (schema.GangAnswer, error) {
	if part == 0 {
		return l.share.answer(call), nil
	}
	ctx, cancel := context.WithTimeout(l.present[part], 3*answerWithin)
	defer cancel()
	return broker.Gang.Ask(ctx, l.session.conn, l.parts[part].Worker, call)
}

var errGone = errors.New("its worker has gone")

// ask repeats a call until it is done. Whether a silent worker has gone is for the coordinator to say.
func (l *lead) ask(part int, call func() schema.GangCall) (schema.GangAnswer, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		answer, err := l.askOnce(part, call())
		if answer.Done || errors.Is(err, broker.ErrRefused) {
			return answer, err
		}
		select {
		case <-l.present[part].Done():
			return answer, errGone
		case <-time.After(pause):
		}
	}
}

// end has each worker kill what is left of the attempt, and adds what they used to the outcome.
// If one was lost meanwhile, the outcome says nothing of the task, and end returns the reason.
func (l *lead) end(outcome *process.Outcome) (lost string) {
	if len(l.parts) > 1 && outcome.Ended == process.Exited && outcome.Exit != 0 {
		time.Sleep(100 * time.Millisecond) // a scheduler's signal may have reached the ranks before their worker
	}
	answers := make([]schema.GangAnswer, len(l.parts))
	var asking sync.WaitGroup
	for part := 1; part < len(l.parts); part++ {
		asking.Go(func() {
			answers[part], _ = l.ask(part, func() schema.GangCall { return schema.GangCall{Gang: l.gang} })
		})
	}
	if l.share != nil {
		l.share.end()
		answers[0] = l.share.used
	}
	asking.Wait()
	for part, used := range answers {
		host := l.parts[part].Host
		switch {
		case used.Stopped:
			lost = "its worker on " + host + " was stopped"
		case !used.Done && part > 0:
			lost = "its worker on " + host + " was lost"
		case used.OutOfMemory != "" && outcome.Ended == process.Exited:
			outcome.Ended, outcome.Reason = process.OutOfMemory, "on "+host+": "+used.OutOfMemory
		}
		outcome.UserCPU, outcome.SystemCPU, outcome.MaxRSS = outcome.UserCPU+used.UserCPU, outcome.SystemCPU+used.SystemCPU, outcome.MaxRSS+used.MaxRSS
	}
	return lost
}
