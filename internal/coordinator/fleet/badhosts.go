package fleet

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/node/slots"
	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/schema"
)

// A broken node fails tasks much faster than sound ones finish them, so it must
// be held before there is proof. It is suspected after a streak of failures, and
// the other hosts then decide: if they fail too, the tasks are at fault.
const (
	minStreak      = 8
	verdictAfter   = time.Second
	firstBenchTime = 30 * time.Second // a benched host gets another chance; each wait is four times the last
)

type standing uint8

const (
	trusted standing = iota
	suspected
	benched
)

// host is the record of one machine, whatever workers it has had.
type host struct {
	group     slots.HostGroup
	paused    bool
	standing  standing
	streak    int // failures since its last success
	message   string
	held      time.Duration // in its present standing
	benchTime time.Duration
}

func (h *host) release() { h.standing, h.streak, h.held = trusted, 0, 0 }

// Observe judges the hosts by their results.
func (r *Roster) Observe(rows []ledger.Row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.hosts) < 2 {
		return
	}
	var h *host
	var name string
	var unsettled bool
	for _, row := range rows {
		result := &row.Result
		if result.Host != name {
			h, name = r.hosts[result.Host], result.Host
		}
		switch {
		case h == nil:
		case result.Status == schema.Success:
			h.streak, unsettled = 0, unsettled || h.standing != trusted
		case result.Status == schema.Failure && !strings.Contains(result.Ranks, ","): // any of a gang's hosts may be at fault
			h.streak, h.message, unsettled = h.streak+1, failureText(result), true
		}
	}
	if unsettled && r.judge() {
		r.refresh()
	}
}

// failureText says how an attempt failed, also if it wrote nothing.
func failureText(r *schema.Result) string {
	if message := cmp.Or(tally.Message(r), r.Signal); message != "" {
		return message
	}
	return "exit " + strconv.Itoa(r.Exit)
}

// otherHosts sums up the hosts that take tasks and are not failing.
type otherHosts struct {
	sound   int
	failing int  // other hosts, with more than a failure in a row
	working bool // a sound one has tasks, or has had
}

// judge moves hosts between standings, and reports whether any moved.
func (r *Roster) judge() (moved bool) {
	cores, w := map[*host]int{}, otherHosts{}
	for _, m := range r.members {
		h := r.hosts[m.Host]
		if !m.present() || h.paused || m.leaving {
			continue
		}
		if _, counted := cores[h]; !counted && h.streak > 1 {
			w.failing++
		} else if !counted {
			w.sound++
		}
		cores[h] += m.Capacity.Cores
		w.working = w.working || h.streak == 0 && (m.Running > 0 || m.Ended > 0)
	}
	// Broken nodes are taken to be few, or at any rate not most.
	alone := w.sound > 0 && w.failing <= w.sound
	for name, h := range r.hosts {
		before := h.standing
		switch {
		case h.standing == trusted:
			if alone && cores[h] > 0 && h.streak >= max(minStreak, 2*cores[h]) {
				h.standing, h.held = suspected, 0
			}
		case !alone && h.streak > 0:
			h.standing = trusted
		case h.streak == 0, h.standing == benched && h.held > h.benchTime:
			h.release()
		case h.standing == suspected && h.held > verdictAfter && w.working:
			h.standing, h.held, h.benchTime = benched, 0, max(firstBenchTime, 4*h.benchTime)
			r.config.Say("WARNING: %s is benched: its last %d tasks all failed (%s) while other hosts' did not. It gets another chance in %s",
				name, h.streak, h.message, units.RoughTime(h.benchTime))
		case h.standing == suspected && h.held > 3*verdictAfter:
			h.release() // nobody else has run anything
		}
		if before == benched && h.standing == trusted {
			r.config.Say("%s is off the bench", name)
		}
		moved = moved || h.standing != before
	}
	if moved {
		r.config.Nudge()
	}
	return moved
}

func (r *Roster) tickBadHosts(passed time.Duration) (moved bool) {
	unsettled := false
	for _, h := range r.hosts {
		if h.standing != trusted {
			h.held, unsettled = h.held+passed, true
		}
	}
	return unsettled && r.judge()
}
