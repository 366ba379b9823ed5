package client

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/schema"
)

func serveAdd(answer func(schema.Batch) (schema.Receipt, error)) func(*broker.Broker) error {
	return func(b *broker.Broker) error { return broker.Add.Serve(b, answer) }
}

func TestTasksReachALiveJobInOrderAndInBatchesThatFit(t *testing.T) {
	dir := stoppedJob(t)
	batches := make(chan schema.Batch, 1000)
	next := uint64(1)
	coordinate(t, dir, serveAdd(func(b schema.Batch) (schema.Receipt, error) {
		batches <- b
		next += uint64(len(b.Lines))
		return schema.Receipt{First: next - uint64(len(b.Lines))}, nil
	}))
	// With this folder in each line, a full batch would pass the broker's limit.
	adder, ids := &Adder{Dir: dir, Folder: "/" + strings.Repeat("f", 2000)}, roaring.New()
	defer adder.Close()
	must(t, adder.Add(t.Context(), linesOf(slices.Repeat([]string{"true"}, batchLines+1)...), ids))
	var number int64
	for range len(batches) {
		for _, line := range (<-batches).Lines {
			if number++; line.Number != number || line.Text != "dir="+adder.Folder+" cmd=true" {
				t.Fatalf("line %d came as %d: %.50q", number, line.Number, line.Text)
			}
		}
	}
	if number != batchLines+1 || ids.GetCardinality() != batchLines+1 || adder.Offline {
		t.Errorf("%d lines came, with %d ids; offline is %t", number, ids.GetCardinality(), adder.Offline)
	}
}

func TestABatchThatIsHeldBackKeepsItsTokenAndIsAnnouncedOnce(t *testing.T) {
	dir := stoppedJob(t)
	tokens := make(chan [16]byte, 4)
	coordinate(t, dir, serveAdd(func(b schema.Batch) (schema.Receipt, error) {
		if tokens <- b.Token; len(tokens) < cap(tokens) {
			return schema.Receipt{}, nil
		}
		return schema.Receipt{First: 7}, nil
	}))
	said, ids := 0, roaring.New()
	adder := &Adder{Dir: dir, Yield: true, patience: time.Nanosecond, Say: func(string, ...any) { said++ }}
	defer adder.Close()
	must(t, adder.Add(t.Context(), linesOf("a", "b"), ids))
	if first := <-tokens; said != 1 || ids.String() != "{7,8}" || first != <-tokens || first == [16]byte{} {
		t.Errorf("ids %v after %d messages, with the token %x", ids, said, first)
	}
}

func TestARefusalIsNotTriedAgain(t *testing.T) {
	dir := stoppedJob(t)
	coordinate(t, dir, serveAdd(func(schema.Batch) (schema.Receipt, error) { return schema.Receipt{}, errors.New("the disk is full") }))
	adder, ids := &Adder{Dir: dir}, roaring.New()
	defer adder.Close()
	if err := adder.Add(t.Context(), linesOf("a"), ids); !errors.Is(err, broker.ErrRefused) || !ids.IsEmpty() {
		t.Errorf("got ids %v and %v", ids, err)
	}
}

func TestABatchWhoseReceiptWasLostIsAddedOnce(t *testing.T) {
	dir := stoppedJob(t)
	batch := schema.Batch{Token: [16]byte{1}, Lines: linesOf("a", "b")}
	journal, err := dir.WriteJournal() // as a coordinator does before it dies
	must(t, err)
	must(t, journal.CatchUp())
	_, err = journal.AppendBatch(&batch)
	must(t, errors.Join(err, journal.Close()))

	adder := &Adder{Dir: dir}
	defer adder.Close()
	if receipt, err := adder.write(t.Context(), &batch); receipt.First != 1 || err != nil || !slices.Equal(journalled(t, dir), []string{"a", "b"}) {
		t.Errorf("the first id is %d (%v), and the journal has %q", receipt.First, err, journalled(t, dir))
	}
}

func TestAnAdderCarriesOnWhenItsJobEnds(t *testing.T) {
	dir := stoppedJob(t)
	stop := coordinate(t, dir, serveAdd(func(schema.Batch) (schema.Receipt, error) { return schema.Receipt{First: 50}, nil }))
	adder := &Adder{Dir: dir}
	defer adder.Close()
	must(t, adder.Add(t.Context(), linesOf("live"), roaring.New()))
	must(t, dir.SaveRun(schema.Run{State: schema.Finished}))
	stop()
	must(t, adder.Add(t.Context(), linesOf("late"), roaring.New()))
	run, err := dir.Run()
	if got := journalled(t, dir); !slices.Equal(got, []string{"late"}) || !adder.Offline || err != nil || run.State != schema.Stopped {
		t.Errorf("the journal has %q, offline is %t, and the job is %s (%v)", got, adder.Offline, run.State, err)
	}
}

func TestAStoppedJobBoundsOnlyAnInputThatMayBeEndless(t *testing.T) {
	dir := stoppedJob(t)
	full := func(a Adder) *Adder {
		a.Dir, a.Yield, a.written, a.patience = dir, true, schema.MaxBacklog, time.Nanosecond
		t.Cleanup(a.Close)
		return &a
	}
	for name, adder := range map[string]*Adder{"a pipe": full(Adder{}), "a sweep whose job has stopped": full(Adder{Finite: true, wasLive: true})} {
		if err := adder.Add(t.Context(), linesOf(name), roaring.New()); !errors.Is(err, ErrNoRoom) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	must(t, full(Adder{Finite: true}).Add(t.Context(), linesOf("a sweep"), roaring.New()))
	if got := journalled(t, dir); !slices.Equal(got, []string{"a sweep"}) {
		t.Errorf("the journal has %q", got)
	}
}

func TestAFullJobIsWaitedForWhileItIsQueued(t *testing.T) {
	monitor, _ := submittedJob(t, "echo 12 PD Priority")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	adder := &Adder{Dir: monitor.Dir, Env: monitor.Env, Yield: true, written: schema.MaxBacklog, patience: time.Nanosecond, Say: func(string, ...any) { cancel() }}
	defer adder.Close()
	if err := adder.Add(ctx, linesOf("a"), roaring.New()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a wait that the user is told of", err)
	}
}
