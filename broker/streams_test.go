package broker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"salvo/schema"
)

func TestAssignmentsComeByQueueAndStayUntilAcknowledged(t *testing.T) {
	b, _ := start(t, testConfig(t))
	publish(t, b, 0, 1, 2, 3)
	publish(t, b, 7, 4)
	first, second, wide := newTaker(t, b, 0), newTaker(t, b, 0), newTaker(t, b, 7)
	held := []*Delivery{wide.take(t, 4, false), first.take(t, 1, false), second.take(t, 2, false), first.take(t, 3, false)}
	for i, d := range held {
		if got := stored(t, b, tasksStream); got != uint64(len(held)-i) {
			t.Fatalf("%d assignments are stored after %d acknowledgements", got, i)
		}
		d.Ack()
		await(t, "the acknowledgement", func() bool { return stored(t, b, tasksStream) == uint64(len(held)-i-1) })
	}
}

func TestARecallTakesWhatNoWorkerHasDrawn(t *testing.T) {
	b, _ := start(t, testConfig(t))
	var ids []uint64
	for id := range uint64(3 * recallBatch) {
		ids = append(ids, id+1)
	}
	publish(t, b, 0, ids...)
	publish(t, b, 1, 9999)
	k := newTaker(t, b, 0)
	k.take(t, 1, false)
	drawn, redelivered, err := b.Recall(t.Context(), 0, len(ids))
	if must(t, err); !slices.Equal(drawn, ids[1:]) || redelivered != nil {
		t.Fatalf("drew %d assignments, and %v as redelivered", len(drawn), redelivered)
	}
	await(t, "the recalled to leave the stream", func() bool { return stored(t, b, tasksStream) == 2 })
	publish(t, b, 0, 5000)
	k.take(t, 5000, false) // the recall has left no request behind

	must(t, b.DeleteQueue(t.Context(), 0))
	await(t, "the deleted queue to be empty", func() bool { return stored(t, b, tasksStream) == 1 })
}

func TestARecallAndAWorkerNeverBothGetAnAssignment(t *testing.T) {
	b, _ := start(t, testConfig(t))
	ids := make([]uint64, 2000)
	for i := range ids {
		ids[i] = uint64(i + 1)
	}
	publish(t, b, 0, ids...)
	var mu sync.Mutex
	var got []uint64
	puller, err := dial(t, b).Puller(0, func(d *Delivery, _ error) {
		if mu.Lock(); d != nil {
			got = append(got, d.ID)
		}
		mu.Unlock()
	})
	must(t, err)
	go puller.Want(len(ids)/2, 0, time.Now())
	drawn, _, err := b.Recall(t.Context(), 0, len(ids))
	if must(t, err); len(drawn) < len(ids)/2 {
		t.Fatalf("the recall ended after %d, and left some that the worker has not asked for", len(drawn))
	}
	await(t, "each to arrive somewhere", func() bool {
		puller.Want(1, 0, time.Now()) // the recall leaves what a request waits for, and that may have run out since
		mu.Lock()
		defer mu.Unlock()
		return slices.Equal(slices.Sorted(slices.Values(slices.Concat(got, drawn))), ids)
	})
}

func TestAnAnswerOfAnySizeArrives(t *testing.T) {
	b, _ := start(t, testConfig(t))
	want := schema.Terms{Env: []string{strings.Repeat("a", 3*maxPayload), "B=1"}}
	must(t, Terms.Serve(b, func(schema.Hello) (schema.Terms, error) { return want, nil }))
	got, err := Terms.Ask(t.Context(), dial(t, b), schema.Hello{})
	if must(t, err); !slices.Equal(got.Env, want.Env) {
		t.Errorf("got %d variables", len(got.Env))
	}
}

func TestNoQuestionIsDroppedWhileAnAnswerIsSlow(t *testing.T) {
	b, _ := start(t, testConfig(t))
	const questions = 300 // of 256 KiB, which is more than nats.go keeps by default
	gate, answered := make(chan struct{}), make(chan struct{}, questions)
	must(t, Store.Serve(b, func(schema.Chunk) (struct{}, error) {
		<-gate
		answered <- struct{}{}
		return struct{}{}, nil
	}))
	conn := dial(t, b)
	for range questions {
		must(t, Store.Tell(conn, schema.Chunk{Data: make([]byte, 256<<10)}))
		must(t, errors.Join(conn.nats.Flush(), b.nats.Flush()))
	}
	close(gate)
	for range questions {
		receive(t, answered)
	}
}

func TestWantCountsWhatIsAlreadyAskedFor(t *testing.T) {
	b, _ := start(t, testConfig(t))
	publish(t, b, 0, 1, 2, 3, 4, 5)
	greedy := newTaker(t, b, 0)
	greedy.mu.Lock()
	greedy.awaited, greedy.expiry = 2, time.Now().Add(pullLasts) // as after a request that the server never got
	now := greedy.expiry
	greedy.mu.Unlock()
	greedy.Want(3, 0, now)
	if d := receive(t, greedy.deliveries); d.ID != 1 {
		t.Fatalf("got assignment %d", d.ID)
	}
	newTaker(t, b, 0).take(t, 2, false)

	greedy.Want(2, 0, now.Add(2*pullLasts)) // by now the lost request is written off
	if x, y := receive(t, greedy.deliveries), receive(t, greedy.deliveries); x.ID != 3 || y.ID != 4 {
		t.Fatalf("got assignments %d and %d", x.ID, y.ID)
	}
}

func TestAClosedPullerDrawsNothing(t *testing.T) {
	b, _ := start(t, testConfig(t))
	publish(t, b, 0)
	leaver := newTaker(t, b, 0)
	leaver.Want(5, 0, time.Now())
	leaver.Close()
	must(t, leaver.conn.nats.Flush())
	publish(t, b, 0, 1)
	newTaker(t, b, 0).take(t, 1, false)
}

func TestOnlyWhatIsNotRenewedComesAgain(t *testing.T) {
	config := testConfig(t)
	config.Timeout = 1500 * time.Millisecond
	b, _ := start(t, config)
	publish(t, b, 0, 1, 2)
	living, dying, heir := newTaker(t, b, 0), newTaker(t, b, 0), newTaker(t, b, 0)
	held := living.take(t, 1, false)
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			held.Renew()
		}
	}()
	dying.take(t, 2, false)
	dying.conn.Close()
	heir.take(t, 2, true)
}

func TestATaskAtTheLineLimitFitsAMessage(t *testing.T) {
	b, _ := start(t, testConfig(t))
	reports, _ := collect(t, b)
	conn := dial(t, b)
	report := func(size int) error {
		return conn.Report(t.Context(), &schema.Report{Attempts: []schema.Attempt{{Result: schema.Result{Command: strings.Repeat("x", size)}}}})
	}
	must(t, report(1<<20))
	if got := receive(t, reports).Read(nil); len(got.Attempts[0].Result.Command) != 1<<20 {
		t.Error("the report came changed")
	}
	if err := report(conn.MaxMessage()); err == nil {
		t.Error("a report past the largest message was confirmed")
	}
}

func report(t *testing.T, c *Conn, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, c.Report(t.Context(), &schema.Report{Gone: name}))
	}
}

func stillHeld() error { return nil }

// salvage returns the names in the reports that were kept and then committed.
func salvage(t *testing.T, b *Broker) (committed []string) {
	t.Helper()
	var kept []string
	must(t, b.Salvage(t.Context(), "", stillHeld,
		func(r *schema.Report) error { kept = append(kept, r.Gone); return nil },
		func() error { committed = slices.Clone(kept); return nil },
	))
	return committed
}

func TestTheNextStartSalvagesWhatWasNotCollected(t *testing.T) {
	config := testConfig(t)
	b, stop := start(t, config)
	publish(t, b, 0, 1)
	report(t, dial(t, b), "a", "b", "c", "d")
	reports, stopCollecting := collect(t, b)
	for _, want := range []string{"a", "b", "c"} {
		got := receive(t, reports)
		if gone := got.Read(nil).Gone; gone != want {
			t.Fatalf("got report %q, want %q", gone, want)
		} else if want != "b" {
			got.Ack()
		}
	}
	await(t, "two acknowledgements", func() bool { return stored(t, b, resultsStream) == 2 })
	stopCollecting()
	stop()

	b, _ = start(t, config)
	report(t, b.Conn, "of this start")
	full, keep := errors.New("the disk is full"), func(*schema.Report) error { return nil }
	if err := b.Salvage(t.Context(), "", stillHeld, keep, func() error { return full }); !errors.Is(err, full) {
		t.Errorf("a failed commit gave %v", err)
	}
	if got := salvage(t, b); !slices.Equal(got, []string{"b", "d"}) {
		t.Errorf("salvaged %q", got)
	}
	if got := salvage(t, b); got != nil {
		t.Errorf("salvaged %q a second time", got)
	}
	streams, err := b.streams(t.Context(), config.Job)
	if must(t, err); len(streams) != 2 || stored(t, b, resultsStream) != 1 || stored(t, b, tasksStream) != 0 {
		t.Errorf("streams %q; want this start's two, with its one report", streams)
	}
}

func TestADamagedStoreStillStarts(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"cut short": func(data []byte) []byte { return data[:len(data)/2] },
		"zeroed":    func(data []byte) []byte { return make([]byte, len(data)) },
		"emptied":   func([]byte) []byte { return nil },
	} {
		for _, suffix := range []string{".blk", ""} {
			t.Run(name+suffix, func(t *testing.T) {
				config, sent := testConfig(t), []string{"a", "b", "c", "d", "e"}
				b, stop := start(t, config)
				report(t, b.Conn, sent...)
				stop()
				must(t, filepath.WalkDir(config.Store, func(path string, entry fs.DirEntry, err error) error {
					if err != nil || entry.IsDir() || !strings.HasSuffix(path, suffix) {
						return err
					}
					data, err := os.ReadFile(path)
					return errors.Join(err, os.WriteFile(path, damage(data), 0o600))
				}))

				b, _ = start(t, config)
				if got := salvage(t, b); len(got) >= len(sent) || !slices.Equal(got, sent[:len(got)]) {
					t.Errorf("salvaged %q", got)
				}
				publish(t, b, 0, 1)
				newTaker(t, b, 0).take(t, 1, false)
				must(t, b.Check())
			})
		}
	}
}
