package terminal

import (
	"time"

	"salvo/internal/store/tally"
)

// Durations is the distribution of the attempts that ran to their end, in
// seconds. Median and P90 are estimates.
type Durations struct {
	Mean    float64 `json:"mean"`
	Median  float64 `json:"median"`
	P90     float64 `json:"p90"`
	Longest float64 `json:"longest"`
	Bins    []Bin   `json:"bins"` // adjacent, each two to three times as wide as the last; at most 24
}

// Bin counts the attempts that took at least From seconds and less than To.
type Bin struct {
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Count uint64  `json:"count"`
}

// Throughput is the work of a job over time, across all its starts.
type Throughput struct {
	Step float64 `json:"step"` // seconds between adjacent points
	// Points are in order of time, at most 240. There is none for a step in
	// which nothing ran. Attempts that still run are not in them yet.
	Points []Point `json:"points"`
}

// Point is the work of one step.
type Point struct {
	Time      time.Time `json:"time"`       // its start
	Ended     uint64    `json:"ended"`      // attempts
	Failed    uint64    `json:"failed"`     // of those
	Rate      float64   `json:"rate"`       // Ended a second
	BusyCores float64   `json:"busy_cores"` // held by tasks, on average
	CPUCores  float64   `json:"cpu_cores"`  // really used, on average
}

func newDurations(h *tally.Histogram) Durations {
	d := Durations{
		Mean: h.Mean().Seconds(), Median: h.Quantile(0.5).Seconds(), P90: h.Quantile(0.9).Seconds(),
		Longest: seconds(h.LongestMs), Bins: []Bin{},
	}
	for _, bin := range h.Bins() {
		d.Bins = append(d.Bins, Bin{bin.From.Seconds(), bin.To.Seconds(), bin.Count})
	}
	return d
}

func newThroughput(l tally.Timeline) Throughput {
	t := Throughput{Step: seconds(l.WidthMs), Points: []Point{}}
	for i, span := range l.Spans {
		// The first and last steps are only partly covered, and dividing by a very short
		// time would draw a spike.
		ms := float64(max(coveredMs(l, span), l.WidthMs/4))
		t.Points = append(t.Points, Point{
			Time: time.UnixMilli(span.StartMs).UTC(), Ended: span.Attempts, Failed: span.Failed,
			Rate: stepRate(l, i), BusyCores: float64(span.HeldMs) / ms, CPUCores: float64(span.CPUMs) / ms,
		})
	}
	return t
}

// stepRate returns the attempts that ended a second in the ith span. Tasks end in bursts, so
// one that is partly covered is taken to have gone on at its pace only up to its neighbour's count.
func stepRate(l tally.Timeline, i int) float64 {
	span := l.Spans[i]
	var neighbour uint64
	for _, other := range l.Spans[max(0, i-1):min(len(l.Spans), i+2)] {
		if distance := other.StartMs - span.StartMs; distance == l.WidthMs || distance == -l.WidthMs {
			neighbour = other.Attempts
		}
	}
	atItsPace := float64(span.Attempts) / seconds(max(coveredMs(l, span), 1))
	return min(atItsPace, float64(max(span.Attempts, neighbour))/seconds(l.WidthMs))
}

func coveredMs(l tally.Timeline, span tally.Span) int64 {
	return min(span.StartMs+l.WidthMs, l.LastMs) - max(span.StartMs, l.FirstMs)
}

// recentWork is the part of a timeline from which a job's pace is judged.
type recentWork struct{ tally.Timeline }

// sinceLastStart returns the timeline since the last start, or all of it if
// nothing has ended since.
func sinceLastStart(l tally.Timeline, started time.Time) recentWork {
	from := started.UnixMilli()
	if from < l.LastMs && from > l.FirstMs {
		l.FirstMs = from
		for len(l.Spans) > 0 && l.Spans[0].StartMs+l.WidthMs <= from {
			l.Spans = l.Spans[1:]
		}
	}
	return recentWork{l}
}

// totals returns the work done, and the time in which anything ran.
func (s recentWork) totals() (work tally.Work, activeMs int64) {
	for _, span := range s.Spans {
		work.Attempts += span.Attempts
		work.HeldMs += span.HeldMs
		activeMs += coveredMs(s.Timeline, span)
	}
	return work, activeMs
}

// rate returns the attempts ended a second.
func (s recentWork) rate() float64 {
	work, activeMs := s.totals()
	if activeMs <= 0 {
		return 0
	}
	return float64(work.Attempts) / seconds(activeMs)
}

// tail describes the end of the work, in which under half as many cores were
// busy as at its height. lost is how much sooner that work would have ended
// with all of them.
func (s recentWork) tail() (length, lost time.Duration, cores float64) {
	var peakMs int64
	for _, span := range s.Spans {
		peakMs = max(peakMs, span.HeldMs)
	}
	if peakMs == 0 {
		return 0, 0, 0
	}
	cores = float64(peakMs) / float64(s.WidthMs)
	var lengthMs, heldMs int64
	for i := len(s.Spans) - 1; i >= 0 && s.Spans[i].HeldMs < peakMs/2; i-- {
		lengthMs += coveredMs(s.Timeline, s.Spans[i])
		heldMs += s.Spans[i].HeldMs
	}
	return duration(seconds(lengthMs)), duration(seconds(lengthMs) - seconds(heldMs)/cores), cores
}
