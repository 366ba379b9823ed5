package terminal

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/schema"
)

const firstShown = 5

// Group describes the tasks that are still failed for one cause.
type Group struct {
	Key     string        `json:"key"` // for --cause and schema.Filter's Causes
	Count   uint64        `json:"count"`
	Status  schema.Status `json:"status"`
	Exit    *int          `json:"exit"` // null for none
	Signal  string        `json:"signal"`
	Title   string        `json:"title"`   // the three above in words, such as "exit 2"
	Pattern string        `json:"pattern"` // the message, with N for numbers and PATH for paths
	Message string        `json:"message"` // word for word if the tasks all have the same, and else Pattern
	Example Example       `json:"example"`
	// Replay runs just these tasks again, with about twice the limit that ended
	// them, or more if they were seen to need it.
	// It is empty for invalid tasks, which stay invalid.
	Replay string `json:"replay"`
	// RaiseMaxTime and RaiseMemory are the limit that Replay raises, as its flag takes it.
	RaiseMaxTime string `json:"raise_maxtime,omitempty"`
	RaiseMemory  string `json:"raise_memory,omitempty"`
}

// Example is a failed task, with long text cut short.
type Example struct {
	ID      uint64        `json:"id"`
	Line    int64         `json:"line"`
	Name    string        `json:"name"`
	Status  schema.Status `json:"status"`
	Title   string        `json:"title"`
	Host    string        `json:"host"`
	Command string        `json:"command"`
	Message string        `json:"message"` // the line of stderr that names the error, or the reason in its row
}

// Host counts the attempts that ran on one host.
type Host struct {
	Name        string  `json:"name"`
	Attempts    uint64  `json:"attempts"`
	Failed      uint64  `json:"failed"` // attempts, also those that a retry made good
	HeldSeconds float64 `json:"held_seconds"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	Suspect     bool    `json:"suspect"` // failures gather here
}

func newGroups(dir string, groups []tally.Group) []Group {
	list := []Group{}
	for _, g := range groups {
		group := Group{
			Key: g.Key, Count: g.Tasks, Status: g.Status, Signal: g.Signal, Pattern: g.Pattern, Message: g.Pattern,
			Title: AttemptTitle(g.Status, g.Exit, g.Signal), Example: newExample(g.Examples[0]),
		}
		group.suggestReplay(dir, g)
		if g.Exit != schema.NoExit {
			group.Exit = &g.Exit
		}
		if g.Alike || g.Tasks == 1 {
			group.Message = group.Example.Message
		}
		if g.Mixed {
			group.Title += ", various causes"
		}
		list = append(list, group)
	}
	return list
}

func (group *Group) suggestReplay(dir string, g tally.Group) {
	args := []string{"--cause", g.Key}
	switch {
	case g.Status == schema.Invalid, g.Status == schema.Skipped:
		return
	case g.Status == schema.Timeout && g.Longest > 0:
		// An attempt outlasts its limit a little, which must not round the new one up.
		group.RaiseMaxTime = units.FormatTime(roundLimit(g.Longest * 9 / 5))
		args = append(args, "--maxtime", group.RaiseMaxTime)
	case g.Status == schema.Memory && g.Memory > 0:
		// Memory is sampled, so a task may have got far past its limit.
		enough := 2 * g.Memory
		if seen := int64(float64(g.PeakRSS) * headroom); seen > enough {
			enough = roundUpSize(seen)
		}
		group.RaiseMemory = units.FormatSize(enough)
		args = append(args, "--memory", group.RaiseMemory)
	}
	group.Replay = Command("replay", dir, args...)
}

// AttemptTitle says in a word or two how an attempt ended.
func AttemptTitle(status schema.Status, exit int, signal string) string {
	switch {
	case status != schema.Failure:
		return string(status)
	case signal != "":
		return signal
	case exit != schema.NoExit:
		return fmt.Sprintf("exit %d", exit)
	default:
		return string(status)
	}
}

func newExample(e tally.Example) Example {
	return Example{
		ID: e.ID, Line: e.Line, Name: e.Name, Status: e.Status, Title: AttemptTitle(e.Status, e.Exit, e.Signal),
		Host: e.Host, Command: e.Command, Message: e.Message,
	}
}

func firstFailures(groups []tally.Group) []Example {
	first := []Example{}
	for _, g := range groups {
		for _, e := range g.Examples {
			first = append(first, newExample(e))
		}
	}
	slices.SortFunc(first, func(a, b Example) int { return cmp.Compare(a.ID, b.ID) })
	return first[:min(len(first), firstShown)]
}

func newHosts(usage tally.Usage) []Host {
	hosts := []Host{}
	for _, h := range usage.Hosts {
		hosts = append(hosts, Host{
			Name: h.Name, Attempts: h.Attempts, Failed: h.Failed,
			HeldSeconds: seconds(h.HeldMs), CPUSeconds: seconds(h.CPUMs),
			Suspect: h.Name != tally.OtherHosts && failuresGather(h.Work, usage.Work, len(usage.Hosts)),
		})
	}
	slices.SortFunc(hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	return hosts
}

// failuresGather reports whether a host fails several times as often as the
// others, and by more than chance would explain in any of so many hosts.
func failuresGather(host, all tally.Work, hosts int) bool {
	const leastFailures, factor, oddsAgainstChance = 4, 3, 100
	others := tally.Work{Attempts: all.Attempts - host.Attempts, Failed: all.Failed - host.Failed}
	if host.Failed < leastFailures || others.Attempts == 0 {
		return false
	}
	// A broken host fails fast, so it may have run far more than all the others.
	stands := failureRate(host) >= factor*failureRate(others) || host.Failed == host.Attempts && failureRate(others) < 0.5
	// A likelihood-ratio test: two rates against one for all.
	return stands && logLikelihood(host)+logLikelihood(others)-logLikelihood(all) >= math.Log(oddsAgainstChance*float64(hosts))
}

func failureRate(w tally.Work) float64 { return float64(w.Failed) / float64(w.Attempts) }

// logLikelihood is that of the attempts' outcomes at their own failure rate.
func logLikelihood(w tally.Work) (sum float64) {
	for _, n := range []uint64{w.Failed, w.Attempts - w.Failed} {
		if n > 0 {
			sum += float64(n) * math.Log(float64(n)/float64(w.Attempts))
		}
	}
	return sum
}

// roundLimit returns the first limit that a person would choose of at least d.
func roundLimit(d time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Second, time.Minute, time.Hour} {
		for _, n := range []time.Duration{1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 40, 48} {
			if d <= n*unit {
				return n * unit
			}
		}
	}
	return roundUpTime(d)
}

// roundUpTime returns a time that a person would ask for, at most a third over d.
func roundUpTime(d time.Duration) time.Duration {
	steps := []time.Duration{time.Hour, 30 * time.Minute, 10 * time.Minute, 5 * time.Minute, time.Minute, 10 * time.Second, 5 * time.Second}
	step := time.Second
	if i := slices.IndexFunc(steps, func(step time.Duration) bool { return d >= 3*step }); i >= 0 {
		step = steps[i]
	}
	return (d + step - 1).Truncate(step)
}
