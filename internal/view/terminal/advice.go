package terminal

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/schema"
)

// Advice is one thing that the measurements suggest doing differently.
type Advice struct {
	Kind string `json:"kind"` // host, cores, memory, tail or walltime
	Text string `json:"text"`
	// Value is the host to avoid, or what to ask for as a flag would take it.
	Value string `json:"value,omitempty"`
}

const (
	perKind = 3
	// headroom is added to the most that any task was seen to use.
	headroom = 1.2
)

func advise(s *Status, usage tally.Usage, groups []tally.Group, last recentWork) []Advice {
	advice := []Advice{}
	for _, kind := range [][]Advice{
		hostAdvice(s, usage), coreAdvice(usage), memoryAdvice(usage, groups), tailAdvice(s, last), walltimeAdvice(s, last),
	} {
		advice = append(advice, kind[:min(len(kind), perKind)]...)
	}
	return advice
}

func hostAdvice(s *Status, usage tally.Usage) (advice []Advice) {
	suspects := slices.DeleteFunc(slices.Clone(s.Hosts), func(h Host) bool { return !h.Suspect })
	slices.SortStableFunc(suspects, func(a, b Host) int { return cmp.Compare(b.Failed, a.Failed) })
	for _, h := range suspects {
		advice = append(advice, Advice{Kind: "host", Value: h.Name, Text: fmt.Sprintf(
			"Failures gather on %s: %s of its %s failed (%s), against %s on other hosts.",
			h.Name, units.Grouped(h.Failed), units.Counted(h.Attempts, "attempt"), percent(float64(h.Failed), float64(h.Attempts)),
			percent(float64(usage.Failed-h.Failed), float64(usage.Attempts-h.Attempts)))})
	}
	return advice
}

func coreAdvice(usage tally.Usage) (advice []Advice) {
	// CPU time is charged in ticks and includes helpers, so one core reads as a little more.
	const slack = 0.25
	slices.SortStableFunc(usage.Cores, func(a, b tally.CoreClass) int { return cmp.Compare(b.HeldMs, a.HeldMs) })
	for _, class := range usage.Cores {
		asked := float64(class.Cores)
		if float64(class.HeldMs) < asked*float64(class.Attempts)*100 {
			continue // too short to judge
		}
		mean := float64(class.CPUMs) / float64(class.HeldMs) * asked
		opening := fmt.Sprintf("%s asked for %s and used", units.Counted(class.Attempts, "task"), units.Counted(uint64(class.Cores), "core"))
		if enough := max(1, math.Ceil(class.Peak-slack)); enough <= asked/2 {
			used := "almost none"
			if peak := max(class.Peak, mean); peak >= 0.1 {
				used = fmt.Sprintf("%.1f on average, %.1f at most", mean, peak)
			}
			advice = append(advice, Advice{Kind: "cores", Value: fmt.Sprint(enough), Text: fmt.Sprintf(
				"%s %s: with cores=%.0f, %.0f times as many would run at once.", opening, used, enough, math.Floor(asked/enough))})
		} else if needed := math.Ceil(mean - slack); mean >= 1.5*asked {
			advice = append(advice, Advice{Kind: "cores", Value: fmt.Sprint(needed), Text: fmt.Sprintf(
				"%s %.1f on average: with cores=%.0f they would not crowd each other.", opening, mean, needed)})
		}
	}
	return advice
}

func memoryAdvice(usage tally.Usage, groups []tally.Group) (advice []Advice) {
	const worthReserving = 1 << 30
	var tooLittle int64 // the most with which a task has run out of memory
	for _, g := range groups {
		if g.Status == schema.Memory {
			tooLittle = max(tooLittle, cmp.Or(g.Memory, math.MaxInt64))
		}
	}
	slices.SortStableFunc(usage.Memory, func(a, b tally.MemoryClass) int { return cmp.Compare(b.Tasks, a.Tasks) })
	for _, class := range usage.Memory {
		enough := roundUpSize(int64(float64(class.PeakRSS) * headroom))
		asked, verb := units.FormatSize(class.Least)+" of", "would have sufficed"
		switch {
		case enough <= tooLittle:
			continue // what the hungriest tasks need is not known yet
		case class.Most == 0 && class.PeakRSS >= worthReserving:
			asked, verb = "no", "would keep them from overfilling a node"
		case class.PeakRSS == 0 || enough > class.Least/2:
			continue
		case class.Least != class.Most:
			asked = units.FormatSize(class.Least) + " to " + units.FormatSize(class.Most) + " of"
		}
		advice = append(advice, Advice{Kind: "memory", Value: units.FormatSize(enough), Text: fmt.Sprintf(
			"%s asked for %s memory and used at most %s: memory=%s %s.",
			units.Counted(class.Tasks, "task"), asked, units.RoughSize(class.PeakRSS), units.FormatSize(enough), verb)})
	}
	return advice
}

// roundUpSize returns a size that a person would ask for, at most a quarter over n.
func roundUpSize(n int64) int64 {
	step := int64(1) << max(bits.Len64(uint64(n))-3, 24)
	return (n + step - 1) / step * step
}

func tailAdvice(s *Status, last recentWork) []Advice {
	const leastLoss, leastShare, leastCores = 2 * time.Second, 0.15, 1.5
	length, lost, cores := last.tail()
	_, activeMs := last.totals()
	if s.State != schema.Finished || cores < leastCores || lost < leastLoss || lost.Seconds() < leastShare*seconds(activeMs) {
		return nil
	}
	return []Advice{{Kind: "tail", Text: fmt.Sprintf(
		"For the last %s, fewer than half of %.0f cores were busy, which lost about %s of %s. Put the longest tasks first, or split them.",
		units.RoughTime(length), cores, units.RoughTime(lost), units.RoughTime(duration(seconds(activeMs))))}}
}

func walltimeAdvice(s *Status, last recentWork) []Advice {
	left, rate := s.Total-s.Done, last.rate()
	if left == 0 || rate == 0 || s.Success == 0 { // failures say little of how long the work takes
		return nil
	}
	tasks := units.Counted(left, "task")
	if s.Counting {
		tasks += " known to be"
	}
	// However many cores there are, the last task to start takes its time.
	needed := max(duration(float64(left)/rate), duration(s.Durations.P90))
	ask := units.FormatTime(roundUpTime(max(time.Minute, duration(needed.Seconds()*headroom))))
	switch remaining := s.Deadline.Sub(s.Updated); {
	case s.State == schema.Stopped && needed >= 30*time.Second:
		return []Advice{{Kind: "walltime", Value: ask, Text: fmt.Sprintf(
			"The %s left would take about %s on the same cores: ask for a walltime of %s.", tasks, timeLeft(needed.Seconds()), ask)}}
	case s.State == schema.Running && !s.Deadline.IsZero() && remaining > 0 && duration(s.SecondsLeft) > remaining:
		more := duration(s.SecondsLeft) - remaining
		ask = units.FormatTime(roundUpTime(max(time.Minute, duration(more.Seconds()*headroom))))
		return []Advice{{Kind: "walltime", Value: ask, Text: fmt.Sprintf(
			"The walltime ends in %s, about %s too soon: to finish, run the job again with a walltime of %s.",
			timeLeft(remaining.Seconds()), timeLeft(more.Seconds()), ask)}}
	}
	return nil
}
