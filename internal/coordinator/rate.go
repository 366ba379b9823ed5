package coordinator

import (
	"cmp"
	"slices"
	"time"

	"salvo/internal/coordinator/fleet"
	"salvo/schema"
)

const (
	// A rate looks back at least shortestLook, and as far as it takes to see enough
	// tasks end, so that it is steady for long tasks and prompt for short ones.
	shortestLook = 10 * time.Second
	enoughEnded  = 200
	// reportLag is how late the end of a task may be heard of.
	reportLag = 2 * time.Second
	// fineMarks is how many marks a rate keeps before it spaces new ones out.
	fineMarks = 1000
)

// rate measures how fast tasks end, and tells from that how long the rest will take.
//
// Its clock counts the core seconds that tasks could use. So it stands still in a pause and
// while nothing can run, and the rate follows at once when workers join or leave.
//
// Tasks of equal length end in waves, of as many as run at once. The rate is taken over
// whole waves, or it would jump at each and then sink until the next.
type rate struct {
	load    fleet.Load
	clock   float64       // core seconds
	elapsed time.Duration // for which the clock has run
	ended   uint64        // tasks that ran to their end
	longest time.Duration // of their attempts
	marks   []mark        // the first is where the measurement starts

	running int           // the most since the last mark
	known   time.Duration // longest, at the last mark
}

// mark is a moment at which tasks had just ended.
type mark struct {
	ended   uint64
	clock   float64
	elapsed time.Duration
	running int // the most since the mark before
}

// count takes in a row. Tasks that are skipped or cancelled end at no pace that the rest will keep.
func (r *rate) count(row *schema.Result) {
	if row.Status != schema.Success && !row.Status.Failed() {
		return
	}
	if r.longest = max(r.longest, row.Elapsed); row.Final {
		r.ended++
	}
}

// pass lets time go by under a load, whose Cores are 0 if no task could run.
func (r *rate) pass(passed time.Duration, load fleet.Load) {
	if r.marks == nil {
		r.marks = []mark{{}}
	}
	if r.load, r.running = load, max(r.running, load.Running); load.Cores > 0 {
		r.clock += passed.Seconds() * float64(load.Cores)
		r.elapsed += passed
	}
	last := r.marks[len(r.marks)-1]
	if r.ended == last.ended {
		return
	}
	now := mark{r.ended, r.clock, r.elapsed, r.running}
	switch n := len(r.marks); {
	case last.ended > 0 && r.elapsed-last.elapsed > overdue(r.known):
		r.marks = r.marks[:0] // these tasks are of a longer kind, of which the earlier ones say nothing
	case n > fineMarks && (r.elapsed-r.marks[n-2].elapsed)*fineMarks < r.elapsed-r.marks[0].elapsed:
		r.marks, now.running = r.marks[:n-1], max(now.running, last.running)
	}
	r.marks, r.running, r.known = append(r.marks, now), 0, r.longest

	look, enough := max(shortestLook, 2*r.longest), max(enoughEnded, 2*r.wave())
	for len(r.marks) > 1 && r.elapsed-r.marks[1].elapsed >= look && r.ended-r.marks[1].ended >= enough {
		r.marks = r.marks[1:]
	}
}

// overdue returns the age at which a task is unlike those that took at most longest.
func overdue(longest time.Duration) time.Duration { return longest + longest/4 + reportLag }

// wave returns how many tasks run at once.
func (r *rate) wave() uint64 {
	most := max(1, r.running)
	for _, m := range r.marks {
		most = max(most, m.running)
	}
	return uint64(most)
}

// clockAt returns the clock when the nth task ended.
func (r *rate) clockAt(n uint64) float64 {
	i, _ := slices.BinarySearchFunc(r.marks, n, func(m mark, n uint64) int { return cmp.Compare(m.ended, n) })
	return r.marks[i].clock
}

// forecast returns the tasks that end a second, and the seconds until so many more have ended.
// Each is 0 where the past does not tell.
func (r *rate) forecast(left uint64) (perSecond, secondsLeft float64) {
	if r.load.Cores == 0 || len(r.marks) < 2 {
		return 0, 0
	}
	last, wave := r.marks[len(r.marks)-1], r.wave()
	measured := (last.ended - r.marks[0].ended) / wave * wave
	took := last.clock - r.clockAt(last.ended-measured)
	if took <= 0 {
		return 0, 0
	}
	cores := float64(r.load.Cores)
	perSecond = float64(measured) / took * cores
	const missedWaves = 3
	if silence := (r.elapsed - last.elapsed - reportLag).Seconds(); silence > missedWaves*float64(wave)/perSecond {
		return 0, 0
	}
	if left == 0 {
		return perSecond, 0
	}
	// The last task will end a whole number of waves after one that has ended.
	toGo := (left + wave - 1) / wave * wave
	since := (r.clock - r.clockAt(last.ended+left-toGo)) / cores
	secondsLeft = max(float64(toGo)/perSecond-since, float64(toGo-wave)/perSecond)
	// A task that has outlasted all others may well take as long again.
	if r.load.Oldest > overdue(r.longest) && r.load.Oldest.Seconds() > secondsLeft {
		return perSecond, 0
	}
	return perSecond, secondsLeft
}
