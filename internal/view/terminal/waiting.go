package terminal

import (
	"fmt"
	"time"

	"salvo/internal/units"
	"salvo/schema"
)

const waitsOnTerminal = 6

// setWaiting makes the reasons add up to no more than Pending, though the log may be ahead of them.
// The largest count takes the difference, since that is where tasks start from.
func (s *Status) setWaiting(waits []schema.WaitCount) {
	s.Waiting = []schema.WaitCount{}
	if !s.Live() {
		waits = []schema.WaitCount{{Wait: schema.NotRunning, Tasks: s.Pending}}
	}
	var sum uint64
	for _, wait := range waits {
		sum += wait.Tasks
	}
	surplus := sum - min(sum, s.Pending)
	for _, wait := range waits {
		taken := min(surplus, wait.Tasks)
		if wait.Tasks, surplus = wait.Tasks-taken, surplus-taken; wait.Tasks > 0 {
			s.Waiting = append(s.Waiting, wait)
		}
	}
}

// waiting says why tasks wait, if that is not plainly because all cores are busy.
func (p *page) waiting(s *Status) {
	if len(s.Waiting) == 0 || !s.Live() || s.Cores.Total > 0 && s.Cores.Busy >= s.Cores.Total {
		return
	}
	p.heading("Waiting")
	shown := s.Waiting[:p.limit(len(s.Waiting), waitsOnTerminal)]
	var rows [][]span
	for _, wait := range shown {
		text := wait.Describe()
		if wait.Tasks > 1 && !wait.Until.IsZero() {
			text = wait.Text + ", the first at " + wait.Until.Local().Format(time.TimeOnly)
		}
		rows = append(rows, []span{normal.of(units.Grouped(wait.Tasks)), normal.of("for " + text)})
	}
	p.table("rl", rows)
	if more := len(s.Waiting) - len(shown); more > 0 {
		p.command("  and "+units.Counted(uint64(more), "more reason")+": ", Command("tasks", s.Dir, "--status", "waiting"))
	}
}

// Doing says what a task that runs or waits is doing.
func Doing(r *schema.Result, now *schema.Now) string {
	if now.Measured {
		return fmt.Sprintf("uses %.0f%% CPU", 100*now.CPU)
	}
	return r.Reason
}
