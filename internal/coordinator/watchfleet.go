package coordinator

import (
	"fmt"
	"strings"
	"time"

	"salvo/internal/coordinator/fleet"
	"salvo/internal/units"
	"salvo/producer/intake"
	"salvo/schema"
)

// tellUnservedAfter keeps quiet about tasks that lack a worker only while one is being replaced.
const tellUnservedAfter = time.Second

// electionsWithin covers two elections in a site's NATS cluster, of up to 9 s each, during which no task is published.
const electionsWithin = 20 * time.Second

// elastic reports whether all workers must come from elsewhere.
func (j *job) elastic() bool { return j.config.NoLocalWorker && len(j.config.Allocation.Remote()) == 0 }

// onlyUnfit reports whether the job's own workers have joined, and all the tasks that are under way are
// too large for them.
func (j *job) onlyUnfit(state intake.State) bool {
	return state.Unfit > 0 && state.Unfit+state.TooLong == state.Admitted && !j.elastic() && j.unserved(state) != ""
}

// unserved says for what worker some tasks wait, once the job's own have joined.
func (j *job) unserved(state intake.State) string {
	if count := j.roster.Count(); state.Unserved == 0 || count.Joined == 0 || count.Expected > 0 {
		return ""
	}
	return fmt.Sprintf("%s waiting for a worker that has %s", units.Counted(state.Unserved, "task"), state.Lacking)
}

// waitingText adds to what unserved says the named resources that tasks wait for.
func waitingText(unserved string, resources []schema.NamedResource) string {
	text := unserved
	for _, r := range resources {
		if r.Waiting > 0 {
			text += fmt.Sprintf("; %s waiting for %s (%s of %s in use)",
				units.Counted(r.Waiting, "task"), r.Name, units.Amount(r.InUse, r.Size), units.Amount(r.Total, r.Size))
		}
	}
	return strings.TrimPrefix(text, "; ")
}

// watchFleet tells the user of tasks that no worker can run, and stops a job that has tasks and cannot
// expect to run them. An open job waits for workers without limit, and one with a pool while that has hope.
func (j *job) watchFleet(passed time.Duration, state intake.State, count fleet.Count, w *watch) {
	timeout := j.config.Broker.Timeout
	if w.unserved += passed; state.Unserved == 0 {
		w.unserved, w.lacking = 0, ""
	}
	if text := j.unserved(state); text != "" && w.unserved > tellUnservedAfter && state.Lacking != w.lacking {
		w.lacking = state.Lacking
		j.sayf("%s", text)
	}
	patient := state.Open
	if j.config.Pool != nil {
		patient = true
		j.watchPool(passed, state, count, w)
	}
	if w.unfit += passed; patient || !j.onlyUnfit(state) {
		w.unfit = 0
	} else if w.unfit > timeout {
		j.intake.Selector.ExpectWorkers(false)
	}

	waiting := state.Admitted - state.TooLong
	if w.workerless += passed; count.Present+count.Expected > 0 || waiting == 0 || patient || j.elastic() && count.Joined == 0 {
		w.workerless = 0
	}
	// Where none ever joined, there is nobody to wait for.
	// Nor is there where a resident program has driven off the job's own, and no others are invited.
	drivenOff := count.BadProgram && count.Present+count.Expected == 0 && !j.config.Invites && !j.elastic()
	if w.workerless > timeout || w.workerless > 0 && count.Joined == 0 || drivenOff {
		j.stop(schema.Stop, strings.TrimSuffix("no workers: "+count.Fault, ": "))
	}

	if waiting -= state.Delayed; patient {
		waiting -= state.Unserved
	}
	// A file system that has stalled holds tasks up, and the job goes on once it answers.
	if w.stalled += passed; waiting == 0 || j.lock.Stalled() || count.Running > 0 || count.Paused || count.Active == 0 || count.Active < count.Present {
		w.stalled = 0
	}
	limit := 2*timeout + leaveWithin
	if len(j.config.Broker.URLs) > 0 {
		limit = max(limit, electionsWithin)
	}
	switch {
	case w.stalled < limit:
	case state.Unserved > 0:
		j.stop(schema.Stop, fmt.Sprintf("no worker is large enough for %s: they need %s", units.Counted(state.Unserved, "task"), state.Lacking))
	default:
		j.stop(schema.Stop, "no task has reached a worker for "+units.RoughTime(limit))
	}
}
