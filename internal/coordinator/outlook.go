package coordinator

import (
	"time"

	"salvo/internal/coordinator/fleet"
	"salvo/internal/store/tally"
	"salvo/internal/view/terminal"
	"salvo/producer/intake"
	"salvo/schema"
)

// gaugeNow returns the job's state, its counts and what can be said of its end.
func (j *job) gaugeNow(state intake.State, count fleet.Count) terminal.Gauge {
	var counts tally.Counts
	j.collector.Tally(func(t *tally.Tally) { counts = t.Counts() })
	g := terminal.Gauge{Done: counts.Done, Failed: counts.Failed, Total: state.Total, Counting: state.Counting, Running: count.Running}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.stopping.reason != "": // a job that has simply finished has none
		g.State = schema.Stopping
	case count.Paused:
		g.State = schema.Paused
	default:
		g.State = schema.Running
		g.Rate, g.SecondsLeft = j.rate.forecast(max(g.Total, g.Done) - g.Done)
	}
	// A retry that is due after all else may fail again, and then waits twice as long.
	if state.Counting || state.Unserved > 0 || j.untried || time.Until(state.LastDue).Seconds() > g.SecondsLeft {
		g.SecondsLeft = 0
	}
	return g
}

// gauge updates the rate and the meter, and reports whether rows were logged
// since the last time.
func (j *job) gauge(passed time.Duration, w *watch) (moved bool) {
	state, load := j.intake.State(), j.roster.Load()
	if state.Admitted <= state.Delayed+state.Unserved+state.TooLong {
		load.Cores = 0
	}
	untried := j.untried // only this goroutine writes it
	if w.stagesSeen += passed; w.stagesSeen >= checkEvery/2 {
		w.stagesSeen, untried = 0, hasUntriedStages(j.intake.Stages())
	}
	j.mu.Lock()
	j.rate.pass(passed, load)
	moved, j.moved, j.untried = j.moved, false, untried
	j.mu.Unlock()
	if j.scripted == nil { // a script's stderr is its own
		j.console.show(j.gaugeNow(state, j.roster.Count()))
	}
	return moved
}

// hasUntriedStages reports whether over a tenth of the tasks that are left are in stages of
// which no task has run to its end. The other stages do not tell how long those take.
func hasUntriedStages(stages []schema.Stage) bool {
	var left, untried uint64
	for _, stage := range stages {
		if left += stage.Left(); stage.Success+stage.Failed == 0 {
			untried += stage.Left()
		}
	}
	return 10*untried > left
}
