package main

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"time"

	"salvo/integration/harness"
)

// drawReplay picks a few tasks that have ended: some that failed, or with --force any. It notes the
// request, and returns its arguments, or nil if no task has ended.
func (r *round) drawReplay(rows []row) (args []string) {
	last := map[string]row{}
	for _, row := range rows {
		last[row.Row["name"]] = row
	}
	force := r.dice.IntN(2) == 0
	var ended []row
	// The latest are the likeliest to have descendants that are running.
	for _, row := range slices.Backward(rows) {
		if row.final() && last[row.Row["name"]].line == row.line && (force || row.Row["status"] == "failure") && len(ended) < 24 {
			ended = append(ended, row)
		}
	}
	if len(ended) == 0 {
		return nil
	}
	asked, names := replay{At: time.Now(), Tasks: map[string]int{}}, []string(nil)
	for range 3 {
		row := ended[r.dice.IntN(len(ended))]
		asked.Tasks[row.Row["name"]], names = row.Number("replay"), append(names, row.Row["name"])
	}
	r.record(func(a *account) { a.Replays = append(a.Replays, asked) })
	if args = []string{"replay", r.asSeen(jobDir), "--name", strings.Join(names, ",")}; force {
		args = append(args, "--force")
	}
	r.notef("%s", strings.Join(args, " "))
	return args
}

func (r *round) noteReplayAccepted() {
	r.record(func(a *account) { a.Replays[len(a.Replays)-1].Accepted = true })
}

// startLiveReplay returns nil if the job is not fit for one.
func (r *round) startLiveReplay() *child {
	if r.closed || !r.up { // a closed job may end meanwhile
		return nil
	}
	// A row can be read before the job has synced it. It has, once a later row is there.
	rows := readRows()
	if !r.awaitProgress() {
		return nil
	}
	if args := r.drawReplay(rows); args != nil {
		return r.start(args...)
	}
	return nil
}

// replayLive is no fault, but it gives the next one a replay to strike.
func (r *round) replayLive() {
	if asking := r.startLiveReplay(); asking != nil {
		r.expect(asking, "", 0)
		r.noteReplayAccepted()
	}
}

func (r *round) killDuringReplay() bool {
	asking := r.startLiveReplay()
	if asking == nil {
		return false
	}
	asking.endsWithin(r.upTo(100 * time.Millisecond))
	r.killEverything()
	if <-asking.done; asking.code() == 0 {
		r.noteReplayAccepted()
	}
	return true
}

// killReplay has a replay start the job after a crash, and kills that one too.
func (r *round) killReplay() bool {
	if r.closed || !r.up {
		return false
	}
	r.killEverything()
	args := r.drawReplay(readRows())
	if args == nil {
		return false
	}
	r.coordinator = r.start(args...)
	started := func() bool {
		access, err := os.ReadFile(jobDir + "/access")
		return err == nil && !bytes.Equal(access, r.access)
	}
	if r.dice.IntN(4) > 0 && !harness.Await(func() bool { return r.coordinator.ended() || started() }) {
		r.mishapf("%s did not start", r.coordinator.messages)
	}
	if r.coordinator.endsWithin(r.upTo(300 * time.Millisecond)) {
		r.expect(r.coordinator, "", 0, 1, 3)
	}
	r.killCoordinator()
	return true
}
