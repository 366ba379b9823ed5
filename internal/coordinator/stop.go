package coordinator

import (
	"time"

	"salvo/internal/units"
	"salvo/producer/intake"
	"salvo/schema"
)

// stopping is how far a job is in stopping.
type stopping struct {
	mode schema.Mode // Work until it begins
	why
	signalled bool          // a signal began it
	left      time.Duration // for the workers to leave, from Stop on
}

// why is the reason for a stop, for people and for code.
type why struct {
	reason string
	cause  schema.StopCause
}

// stop has the workers leave. A later call can only hasten that.
func (j *job) stop(mode schema.Mode, reason string) {
	j.stopWithin(mode, why{reason: reason}, j.config.Terms.Grace)
}

func (j *job) stopWithin(mode schema.Mode, because why, grace time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := &j.stopping
	if mode <= s.mode {
		return
	}
	if s.mode == schema.Work {
		s.why, s.signalled = because, mode == schema.Signalled
	}
	left := grace + leaveWithin
	if mode == schema.Kill {
		left = leaveWithin / 2
	}
	if s.mode < schema.Stop || left < s.left {
		s.left = left
	}
	s.mode = mode
	j.feeding.cancel()
	j.roster.Dismiss(mode, grace)
	j.poke()
}

func (j *job) stopMode() schema.Mode {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stopping.mode
}

// breakDown stops a job that can no longer record what its tasks do.
func (j *job) breakDown(err error) {
	j.stop(schema.Kill, err.Error())
	j.mu.Lock()
	defer j.mu.Unlock()
	j.broken, j.stopping.why = true, why{reason: err.Error()}
}

// checkHalt stops the job once as many tasks have failed as --halt allows.
func (j *job) checkHalt(state intake.State) {
	if j.config.Halt.N == 0 {
		return
	}
	if state.Counting {
		state.Total = max(state.Total, 100) // a share of the first few would halt at once
	}
	if failures, halts := j.ledger.Halts(j.config.Halt.Of(int(state.Total))); halts {
		j.stop(schema.Drain, "halted after "+units.Counted(uint64(failures), "failure"))
	}
}

func (j *job) checkWalltime() {
	now := time.Now() // first, since a suspension after it can only put the stop off
	if stopAt, grace := j.stopTime(); !stopAt.IsZero() && now.After(stopAt) {
		j.stopWithin(schema.Stop, why{"the walltime is nearly over", schema.OutOfTime}, grace)
	}
}

// haveLeft reports whether the workers have left, or have run out of time to do so.
func (j *job) haveLeft(passed time.Duration) bool {
	j.checkWalltime() // a drain must not outlast it
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stopping.mode >= schema.Stop {
		if j.stopping.left -= passed; j.stopping.left < 0 {
			return true
		}
	}
	return j.roster.Count().Present == 0
}
