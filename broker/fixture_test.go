package broker

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"salvo/schema"
)

// patience bounds a wait for something that must happen.
const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testConfig(t *testing.T) Config {
	t.Parallel()
	return Config{Job: "job1", Timeout: patience, Log: slog.New(slog.DiscardHandler), Store: filepath.Join(t.TempDir(), "store")}
}

// start opens a broker, and returns with it a function that closes it early.
func start(t *testing.T, config Config) (*Broker, func()) {
	t.Helper()
	b, err := Open(t.Context(), config)
	must(t, err)
	stop := sync.OnceFunc(b.Close)
	t.Cleanup(stop)
	return b, stop
}

func dial(t *testing.T, b *Broker) *Conn {
	t.Helper()
	access := b.Access()
	access.Timeout = patience // whatever the test's AckWait
	conn, err := Dial(t.Context(), access)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// stored counts the messages in one of this start's streams.
func stored(t *testing.T, b *Broker, kind string) uint64 {
	t.Helper()
	stream, err := b.js.Stream(t.Context(), b.stream(kind))
	must(t, err)
	return stream.CachedInfo().State.Msgs
}

// publish puts one-task assignments with these ids in a queue.
func publish(t *testing.T, b *Broker, queue int, ids ...uint64) {
	t.Helper()
	var assignments []schema.Packed
	for _, id := range ids {
		assignments = append(assignments, (&schema.Assignment{ID: id, Queue: queue, Tasks: []schema.Task{{ID: id, Command: "true"}}}).Pack())
	}
	must(t, b.AddQueue(t.Context(), queue))
	must(t, b.Publish(t.Context(), assignments))
}

// taker pulls one queue over a connection of its own, as a worker does.
type taker struct {
	*Puller
	deliveries chan *Delivery // nil for a request that ran out
}

func newTaker(t *testing.T, b *Broker, queue int) *taker {
	t.Helper()
	deliveries := make(chan *Delivery, 100)
	puller, err := dial(t, b).Puller(queue, func(d *Delivery, err error) {
		if err != nil {
			t.Error(err)
		}
		deliveries <- d
	})
	must(t, err)
	return &taker{puller, deliveries}
}

func (k *taker) take(t *testing.T, id uint64, again bool) *Delivery {
	t.Helper()
	var d *Delivery
	for giveUp := time.Now().Add(patience); d == nil && time.Now().Before(giveUp); {
		k.Want(1, 0, time.Time{}) // on a clock that stands still, no request seems to have gone missing
		d = receive(t, k.deliveries)
	}
	if d == nil {
		t.Fatalf("assignment %d never came", id)
	}
	if d.ID != id || d.Again != again || d.Tasks[0].Command != "true" {
		t.Fatalf("got %+v, again %v; want assignment %d, again %v", d.Assignment, d.Again, id, again)
	}
	return d
}

// collect reads the result stream until the returned function is called.
func collect(t *testing.T, b *Broker) (<-chan Received, func()) {
	ctx, cancel := context.WithCancel(t.Context())
	reports, ended := make(chan Received), make(chan error, 1)
	go func() { ended <- b.Reports(ctx, reports) }()
	stop := sync.OnceFunc(func() {
		cancel()
		must(t, <-ended)
	})
	t.Cleanup(stop)
	return reports, stop
}
