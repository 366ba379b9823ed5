package client

import (
	"errors"
	"testing"
	"time"

	"salvo/broker"
	"salvo/schema"
)

func TestAWorkerFindsOnlyTheStartThatLaunchedIt(t *testing.T) {
	dir := stoppedJob(t)
	var start string
	coordinate(t, dir, func(b *broker.Broker) error {
		start = b.Access().Start
		return nil
	})
	for launched, found := range map[string]bool{"": true, AnyStart: true, start: true, "an earlier one": false} {
		access, err := Search{Path: dir.Path, Launched: launched}.Find(t.Context())
		if (err == nil) != found || found && access.Start != start {
			t.Errorf("launched by %q, it found %q (%v)", launched, access.Start, err)
		}
	}
}

func TestAWorkerJobThatStartsLateIsNoFailure(t *testing.T) {
	dir := stoppedJob(t)
	must(t, dir.SaveRun(schema.Run{State: schema.Finished}))
	if _, err := (Search{Path: dir.Path, Wait: time.Hour, WaitGiven: true}).Find(t.Context()); !errors.Is(err, ErrJobOver) {
		t.Errorf("a worker job got %v", err)
	}
	if _, err := (Search{Path: dir.Path}).Find(t.Context()); err == nil || errors.Is(err, ErrJobOver) {
		t.Errorf("a worker that was started by hand got %v", err)
	}
}

func TestTheStateOfALiveJobComesFromItsFilesIfItDoesNotAnswer(t *testing.T) {
	dir := stoppedJob(t)
	coordinate(t, dir, func(*broker.Broker) error { return nil })
	must(t, dir.SaveRun(schema.Run{State: schema.Paused, Total: 9}))
	if run, err := Run(t.Context(), dir); err != nil || run.State != schema.Paused || run.Total != 9 {
		t.Errorf("got %+v, %v", run, err)
	}
}
