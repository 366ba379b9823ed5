package tally

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
)

// edges are the lower bounds of a Histogram's bins, in milliseconds.
var edges = [...]int64{
	0, 2, 5, 10, 20, 50, 100, 200, 500,
	second, 2 * second, 5 * second, 10 * second, 20 * second,
	minute, 2 * minute, 5 * minute, 10 * minute, 20 * minute,
	hour, 2 * hour, 5 * hour, 10 * hour, 24 * hour,
}

// Histogram is a distribution of durations.
type Histogram struct {
	Counts    [len(edges)]uint64
	LongestMs int64
	Steps     []Step // finer than the bins: 1<<stepBits each time the duration doubles
}

const stepBits = 4

// Step sums up durations that are nearly the same.
type Step struct {
	Count uint64
	SumMs int64
}

// Bin counts the durations from From up to, but not including, To. The last
// possible bin ends at the longest duration.
type Bin struct {
	From, To time.Duration
	Count    uint64
}

func (h *Histogram) add(ms int64) {
	bin, exact := slices.BinarySearch(edges[:], ms)
	if !exact {
		bin--
	}
	h.Counts[bin]++
	h.LongestMs = max(h.LongestMs, ms)

	shift := max(0, bits.Len64(uint64(ms))-stepBits-1)
	step := shift<<stepBits + int(ms>>shift)
	if step >= len(h.Steps) {
		h.Steps = append(h.Steps, make([]Step, step+1-len(h.Steps))...)
	}
	h.Steps[step].Count++
	h.Steps[step].SumMs += ms
}

// Bins returns the bins from the first to the last that is not empty.
func (h *Histogram) Bins() []Bin {
	var bins []Bin
	for i, from := range edges {
		if from > h.LongestMs || len(bins) == 0 && h.Counts[i] == 0 {
			continue
		}
		to := h.LongestMs
		if i+1 < len(edges) {
			to = edges[i+1]
		}
		bins = append(bins, Bin{duration(from), duration(to), h.Counts[i]})
	}
	return bins
}

func (h *Histogram) totals() (count uint64, sumMs int64) {
	for _, step := range h.Steps {
		count, sumMs = count+step.Count, sumMs+step.SumMs
	}
	return count, sumMs
}

// Mean returns the mean duration, or 0 if there are none.
func (h *Histogram) Mean() time.Duration {
	count, sumMs := h.totals()
	return time.Duration(float64(sumMs) / float64(max(count, 1)) * float64(time.Millisecond))
}

// Quantile returns the duration that a share of the attempts stayed within, to
// a sixteenth: the mean of the step in which that share is reached.
func (h *Histogram) Quantile(share float64) time.Duration {
	total, _ := h.totals()
	rank := max(1, uint64(math.Ceil(share*float64(total))))
	for _, step := range h.Steps {
		if rank <= step.Count {
			return duration(step.SumMs / int64(step.Count))
		}
		rank -= step.Count
	}
	return 0
}
