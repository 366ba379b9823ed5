package client

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func serveSteer(answer func(schema.Request) (schema.Answer, error)) func(*broker.Broker) error {
	return func(b *broker.Broker) error { return broker.Steer.Serve(b, answer) }
}

func TestOnlyACancelHasWorkedIfTheJobEndsWithoutObeying(t *testing.T) {
	for verb, want := range map[schema.Verb]error{schema.VerbPause: ErrNotLive, schema.VerbCancel: nil} {
		t.Run(string(verb), func(t *testing.T) {
			dir := stoppedJob(t)
			asked, ended := make(chan struct{}), make(chan error)
			note := sync.OnceFunc(func() { close(asked) })
			stop := coordinate(t, dir, serveSteer(func(schema.Request) (schema.Answer, error) {
				note()
				return schema.Answer{Ending: true}, nil
			}))
			go func() {
				_, err := Steer(t.Context(), dir, schema.Request{Verb: verb})
				ended <- err
			}()
			<-asked
			stop()
			if err := <-ended; !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

func TestCloseChangesTheSettingsOfAStoppedJob(t *testing.T) {
	dir := stoppedJob(t)
	must(t, Close(t.Context(), dir))
	if settings, err := dir.Settings(); err != nil || len(settings.Flags) > 0 {
		t.Errorf("the flags are %v (%v)", settings.Flags, err)
	}
}

func TestCancelWaitsForTheEndUnlessItDrains(t *testing.T) {
	dir := stoppedJob(t)
	requests := make(chan schema.Request, 1)
	stop := coordinate(t, dir, serveSteer(func(r schema.Request) (schema.Answer, error) {
		requests <- r
		return schema.Answer{}, nil
	}))
	if done, err := Cancel(t.Context(), dir, true, nil); err != nil || !done.Draining || !(<-requests).Drain || !dir.Live() {
		t.Fatalf("a drain gave %+v, %v", done, err)
	}
	go func() {
		<-requests
		stop()
	}()
	if done, err := Cancel(t.Context(), dir, false, nil); err != nil || done.Draining || dir.Live() {
		t.Errorf("a cancel gave %+v, %v, and live is %t", done, err, dir.Live())
	}
	if _, err := Cancel(t.Context(), dir, false, nil); !errors.Is(err, ErrNotLive) {
		t.Errorf("a cancel of a stopped job gave %v", err)
	}
}

func TestCancelDoesNotCallAJobCancelledThatIsStillStopping(t *testing.T) {
	dir := stoppedJob(t)
	coordinate(t, dir, serveSteer(func(schema.Request) (schema.Answer, error) { return schema.Answer{}, nil }))
	// The context ends the wait for the job's end, as endWithin would. It may also end the request, which is then tried with more time.
	for patience := 50 * time.Millisecond; ; patience *= 2 {
		ctx, giveUp := context.WithTimeout(t.Context(), patience)
		done, err := Cancel(ctx, dir, false, nil)
		if giveUp(); err != nil && patience < endWithin {
			continue
		}
		if err != nil || done.String() != "the job is still stopping: its tasks have yet to end" {
			t.Errorf("got %q, %v", done, err)
		}
		return
	}
}

func TestAReplayIsAwaitedByItsOwnRows(t *testing.T) {
	dir := stoppedJob(t)
	must(t, os.Remove(dir.Files().Log))
	log := logtest.At(t, dir.Files().Log, dir.Files().Pack)
	log.Append(logtest.Row(1, schema.Failure), logtest.Row(2, schema.Failure), logtest.Row(3, schema.Failure))
	stop := coordinate(t, dir, serveSteer(func(schema.Request) (schema.Answer, error) {
		return schema.Answer{Tasks: 3, Replay: 1}, dir.SaveSettings(jobdir.Settings{Replays: []jobdir.Replay{{IDs: roaring.BitmapOf(1, 2, 3)}}})
	}))
	replayed, err := Replay(t.Context(), dir, schema.Request{Verb: schema.VerbReplay})
	must(t, err)
	tasks, err := replayed.Awaited()
	must(t, err)
	rows := []schema.Result{logtest.Row(1, schema.Success), logtest.Row(2, schema.Timeout), logtest.Row(3, schema.Failure)}
	rows[0].Replay, rows[1].Replay = 1, 1 // the third is a late row of the first run
	log.Append(rows...)
	stop()
	if failed, err := tasks.Wait(t.Context()); failed != 1 || !errors.Is(err, ErrStopped) || tasks.IDs.String() != "{3}" {
		t.Errorf("%d failed and %v are left (%v)", failed, tasks.IDs, err)
	}
}
