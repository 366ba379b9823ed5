package tally

import (
	"cmp"
	"slices"
)

const (
	maxSpans     = 240
	firstWidthMs = 125 // doubles to whole seconds
)

// Timeline is work over wall-clock time. It keeps only spans in which something
// ran, so the days between two starts of a job cost no detail, and it doubles
// their width whenever there are too many.
type Timeline struct {
	WidthMs int64
	Spans   []Span // in order of time
	FirstMs int64  // Unix time of the first start
	LastMs  int64  // and of the last end
}

// Span is the work of one stretch of time. An attempt counts where it ended,
// and its times are spread over its run.
type Span struct {
	StartMs int64 // Unix time; a multiple of the width
	Work
}

func (l *Timeline) add(start, elapsed int64, work Work) {
	if start < 0 {
		return
	}
	end := start + elapsed
	if l.WidthMs == 0 {
		l.WidthMs, l.FirstMs = firstWidthMs, start
	}
	l.FirstMs, l.LastMs = min(l.FirstMs, start), max(l.LastMs, end)
	if n := len(l.Spans); n > 0 && start >= l.Spans[n-1].StartMs && end < l.Spans[n-1].StartMs+l.WidthMs {
		l.Spans[n-1].add(work)
		return
	}
	for elapsed/l.WidthMs > maxSpans {
		l.widen()
	}
	l.spread(start, end, work)
	for len(l.Spans) > maxSpans {
		l.widen()
	}
}

func (l *Timeline) spread(start, end int64, rest Work) {
	from := start - start%l.WidthMs
	i, _ := slices.BinarySearchFunc(l.Spans, from, func(s Span, from int64) int { return cmp.Compare(s.StartMs, from) })
	for ; ; i++ {
		if i == len(l.Spans) || l.Spans[i].StartMs != from {
			l.Spans = slices.Insert(l.Spans, i, Span{StartMs: from})
		}
		from += l.WidthMs
		if end <= from {
			l.Spans[i].add(rest)
			return
		}
		share := float64(from-start) / float64(end-start)
		part := Work{HeldMs: int64(float64(rest.HeldMs)*share + 0.5), CPUMs: int64(float64(rest.CPUMs)*share + 0.5)}
		l.Spans[i].add(part)
		rest.HeldMs -= part.HeldMs
		rest.CPUMs -= part.CPUMs
		start = from
	}
}

func (l *Timeline) widen() {
	l.WidthMs *= 2
	merged := l.Spans[:0]
	for _, span := range l.Spans {
		span.StartMs -= span.StartMs % l.WidthMs
		if n := len(merged); n > 0 && merged[n-1].StartMs == span.StartMs {
			merged[n-1].add(span.Work)
		} else {
			merged = append(merged, span)
		}
	}
	l.Spans = merged
}
