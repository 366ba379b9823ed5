package coordinator

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"salvo/broker"
	"salvo/broker/brokertest"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/sweep"
	"salvo/schema"
	"salvo/worker"
)

// live is a job with its real broker and files. Its workers are real too, and start no process.
type live struct {
	t       *testing.T
	config  Config
	signals chan os.Signal
	ended   chan Summary
	conn    *broker.Conn
	access  broker.Access
}

func newLive(t *testing.T, tasks string) *live {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "tasks")
	brokertest.Must(t, os.WriteFile(file, []byte(tasks), 0o600))
	allocation, err := scheduler.Detect(t.Context(), scheduler.Options{})
	brokertest.Must(t, err)
	l := &live{t: t, signals: make(chan os.Signal, 1)}
	l.config = Config{
		Dir: file + ".salvo", JobID: "job", Input: &sweep.Input{File: file}, Allocation: allocation, NoLocalWorker: true,
		Broker: broker.Config{Timeout: brokertest.Patience}, Stderr: io.Discard, Signals: l.signals,
	}
	return l
}

func (l *live) start() {
	l.ended = make(chan Summary, 1)
	go func() {
		summary, err := Run(context.Background(), l.config)
		if l.ended <- summary; err != nil {
			l.t.Error(err)
		}
	}()
	var err error
	brokertest.Await(l.t, "the job to start", func() bool {
		l.access, err = broker.ReadAccess(filepath.Join(l.config.Dir, "access"))
		return err == nil
	})
	l.conn, err = broker.Dial(l.t.Context(), l.access)
	brokertest.Must(l.t, err)
	l.t.Cleanup(l.conn.Close)
}

// join starts a worker, whose tasks are calls of run.
func (l *live) join(slots string, run worker.Func) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := worker.Run(l.t.Context(), worker.Config{Access: l.access, Slots: slots, Grant: schema.Resources{Memory: 100 << 20}, Executor: run}); err != nil {
			l.t.Log(err)
		}
	}()
	l.t.Cleanup(func() { <-done })
}

func (l *live) steer(request schema.Request) schema.Answer {
	answer, err := broker.Steer.Ask(l.t.Context(), l.conn, request)
	brokertest.Must(l.t, err)
	return answer
}

func (l *live) stop() Summary {
	l.signals <- syscall.SIGTERM
	return brokertest.Receive(l.t, l.ended)
}

// backlog is more tasks than the ledger holds.
const backlog = 40_000

func TestATaskPassesABacklogThatWaitsForMemory(t *testing.T) {
	l, ran := newLive(t, strings.Repeat("memory=60M wait\n", backlog)+"last\n"), make(chan struct{})
	l.start()
	l.join("4", func(ctx context.Context, task *schema.Task) int {
		if task.Command == "last" {
			close(ran)
		}
		<-ctx.Done()
		return 0
	})
	brokertest.Receive(t, ran)
	if status := l.stop().Status; status.Attempts.Total != 2 || status.Total != backlog+1 {
		t.Errorf("%d attempts at %d tasks", status.Attempts.Total, status.Total)
	}
}

func TestATaskPassesABacklogThatWaitsForRetries(t *testing.T) {
	l, ran := newLive(t, strings.Repeat("retries=3 fail\n", backlog)+"last\n"), make(chan struct{})
	l.config.RetryDelay = 5 * time.Minute
	l.start()
	l.join("4", func(_ context.Context, task *schema.Task) int {
		if task.Command == "last" {
			close(ran)
		}
		return 1
	})
	brokertest.Receive(t, ran)
	l.steer(schema.Request{Verb: schema.VerbCancel, Filter: schema.Filter{IDs: []schema.Range{{First: 1, Last: backlog}}}})
	if status := brokertest.Receive(t, l.ended).Status; status.State != schema.Finished || status.Cancelled != backlog || status.Failure != 1 {
		t.Errorf("%s, with %d tasks cancelled and %d failed", status.State, status.Cancelled, status.Failure)
	}
}

func TestManyCancelsLeaveNoListBehindAndOutlastTheStart(t *testing.T) {
	const tasks = 100
	l := newLive(t, strings.Repeat("task\n", tasks)+"#SALVO barrier\nbehind\nlast\n")
	l.start()
	brokertest.Await(t, "the input to be read", func() bool {
		run, err := broker.Describe.Ask(t.Context(), l.conn, struct{}{})
		return err == nil && !run.Counting
	})
	for id := uint64(2); id <= tasks+1; id++ {
		for _, want := range []uint64{1, 0} {
			if answer := l.steer(schema.Request{Verb: schema.VerbCancel, Filter: schema.Filter{IDs: []schema.Range{{First: id, Last: id}}}}); answer.Tasks != want || answer.More {
				t.Fatalf("cancelling task %d: %+v", id, answer)
			}
		}
	}
	l.stop()
	if info, err := os.Stat(filepath.Join(l.config.Dir, "settings")); err != nil || info.Size() > 2000 {
		t.Errorf("the settings: %+v, %v", info, err)
	}

	l.start()
	l.join("1", func(context.Context, *schema.Task) int { return 0 })
	if status := brokertest.Receive(t, l.ended).Status; status.Success != 2 || status.Cancelled != tasks {
		t.Errorf("%d tasks succeeded, and %d were cancelled", status.Success, status.Cancelled)
	}
}

func TestABatchThatIsSentAgainIsAddedOnceAlsoAfterARestart(t *testing.T) {
	l, batch := newLive(t, "first\n"), schema.Batch{Token: [16]byte{1}, Lines: []schema.Line{{Number: 1, Text: "added"}}}
	var first uint64
	for range 2 {
		l.start()
		for range 2 {
			receipt, err := broker.Add.Ask(t.Context(), l.conn, batch)
			if brokertest.Must(t, err); receipt.First == 0 || first != 0 && receipt.First != first {
				t.Fatalf("got %+v, and before that id %d", receipt, first)
			}
			first = receipt.First
		}
		l.stop()
	}
	var ran atomic.Int64
	l.start()
	l.join("1", func(context.Context, *schema.Task) int { return int(min(ran.Add(1), 0)) })
	if status := brokertest.Receive(t, l.ended).Status; status.Success != 2 || ran.Load() != 2 {
		t.Errorf("%d tasks succeeded in %d runs", status.Success, ran.Load())
	}
}

func TestAJobRunsToItsEndWhileNobodyReadsItsMessages(t *testing.T) {
	l := newLive(t, "cores=0 invalid\nvalid\n")
	messages, stderr := io.Pipe()
	l.config.Stderr = stderr
	l.start()
	l.join("1", func(context.Context, *schema.Task) int { return 0 })
	brokertest.Receive(t, l.conn.Closed())
	go func() {
		<-l.ended
		stderr.Close()
	}()
	if text, _ := io.ReadAll(messages); !strings.Contains(string(text), "tasks:1: cores") {
		t.Errorf("the messages are %q", text)
	}
}
