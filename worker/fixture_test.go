package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"salvo/broker"
	"salvo/broker/brokertest"
	"salvo/internal/version"
	"salvo/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// job is a real broker, with the test in the place of the coordinator.
type job struct {
	*broker.Broker
	t          *testing.T
	reports    chan broker.Received
	lastID     uint64
	writeTakes atomic.Int64 // a time.Duration, for each chunk

	mu       sync.Mutex
	terms    schema.Terms
	orders   schema.Orders
	beat     schema.Heartbeat // the last
	refusals int              // of uploads, before one is granted
	pack     []byte
	timeout  time.Duration // the worker timeout, if not the broker's
}

var oneCore = schema.Resources{Cores: 1}

// newJob has the queues 1 and 2, and tells workers of the first.
func newJob(t *testing.T) *job {
	b, _ := brokertest.Start(t, t.TempDir())
	j := &job{Broker: b, t: t, reports: make(chan broker.Received, 1000)}
	j.terms.Version, j.orders.Queues = version.Current().Version, []schema.Queue{{ID: 1, Need: oneCore}}
	brokertest.Must(t, errors.Join(
		b.AddQueue(t.Context(), 1), b.AddQueue(t.Context(), 2),
		serve(j, broker.Terms, func(schema.Hello) schema.Terms { return j.terms }),
		serve(j, broker.Heartbeat, func(beat schema.Heartbeat) schema.Orders {
			j.beat = beat
			return j.orders
		}),
		serve(j, broker.Upload, func(size int64) schema.Room {
			if j.refusals--; j.refusals >= 0 {
				return schema.Room{}
			}
			j.pack = append(j.pack, make([]byte, size)...)
			return schema.Room{Granted: true, At: int64(len(j.pack)) - size}
		}),
		broker.Store.Serve(b, func(chunk schema.Chunk) (struct{}, error) {
			time.Sleep(time.Duration(j.writeTakes.Load()))
			j.mu.Lock()
			defer j.mu.Unlock()
			copy(j.pack[chunk.Upload+chunk.Offset:], chunk.Data)
			return struct{}{}, nil
		}),
	))
	collected := make(chan error)
	go func() { collected <- b.Reports(t.Context(), j.reports) }()
	t.Cleanup(func() { <-collected })
	return j
}

func serve[Q, A any](j *job, call broker.Call[Q, A], answer func(Q) A) error {
	return call.Serve(j.Broker, func(question Q) (A, error) {
		j.mu.Lock()
		defer j.mu.Unlock()
		return answer(question), nil
	})
}

// start runs a worker until the test ends or stop is called. Its error comes on ended.
func (j *job) start(config Config) (stop func(), ended <-chan error) {
	ctx, cancel := context.WithCancel(context.Background())
	result, done := make(chan error, 1), make(chan struct{})
	config.Access, config.Name = j.Access(), "node"
	config.Access.Timeout = cmp.Or(j.timeout, config.Access.Timeout)
	go func() {
		defer close(done)
		result <- Run(ctx, config)
	}()
	j.t.Cleanup(func() {
		cancel()
		<-done
	})
	return cancel, result
}

// order changes the orders, and waits until the worker has obeyed them.
func (j *job) order(change func(*schema.Orders)) {
	j.mu.Lock()
	change(&j.orders)
	j.orders.Version++
	j.mu.Unlock()
	j.Nudge()
	j.awaitBeat("the orders to be obeyed", func(beat schema.Heartbeat) bool { return beat.Obeyed == j.orders.Version })
}

func (j *job) awaitBeat(what string, holds func(schema.Heartbeat) bool) {
	j.t.Helper()
	brokertest.Await(j.t, what, func() bool {
		j.Nudge()
		j.mu.Lock()
		defer j.mu.Unlock()
		return holds(j.beat)
	})
}

// publish puts one assignment in a queue, and returns its id. Tasks are numbered as they are published.
func (j *job) publish(queue int, tasks ...schema.Task) uint64 {
	tasks = slices.Clone(tasks)
	for i := range tasks {
		j.lastID++
		tasks[i].ID, tasks[i].Cores = j.lastID, max(tasks[i].Cores, 1)
	}
	brokertest.Must(j.t, j.Publish(j.t.Context(), []schema.Packed{(&schema.Assignment{ID: tasks[0].ID, Queue: queue, Tasks: tasks}).Pack()}))
	return tasks[0].ID
}

// heard returns what the next reports tell of so many tasks, by task.
func (j *job) heard(count int) map[uint64]schema.Result {
	j.t.Helper()
	results := map[uint64]schema.Result{}
	for len(results) < count {
		report := brokertest.Receive(j.t, j.reports).Read(nil)
		for _, attempt := range report.Attempts {
			results[attempt.Result.ID] = attempt.Result
		}
		for _, ref := range report.Returned {
			results[ref.Assignment+uint64(ref.Index)] = schema.Result{Status: returned}
		}
	}
	return results
}

// returned is what heard gives as the status of a task that was handed back.
const returned schema.Status = "returned"

func (j *job) wantHeard(want map[uint64]schema.Status) {
	j.t.Helper()
	for id, result := range j.heard(len(want)) {
		if result.Status != want[id] {
			j.t.Errorf("task %d: got %q, want %q", id, result.Status, want[id])
		}
	}
}

// byName is an Executor for which a task named "fails" does, one named "hangs" runs until it is
// stopped, and any other succeeds.
var byName = Func(func(ctx context.Context, task *schema.Task) int {
	switch task.Name {
	case "fails":
		return 1
	case "hangs":
		<-ctx.Done()
	}
	return 0
})
