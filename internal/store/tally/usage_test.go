package tally

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestTimelineIsBoundedAndLosesNoWork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var line Timeline
		var want, got Work
		for range rapid.IntRange(1, 400).Draw(t, "attempts") {
			elapsed := rapid.Int64Range(0, 48*hour).Draw(t, "elapsed")
			work := Work{Attempts: 1, HeldMs: 3 * elapsed, CPUMs: elapsed / 7}
			line.add(logtest.Epoch.UnixMilli()+rapid.Int64Range(0, 900*hour).Draw(t, "start"), elapsed, work)
			want.add(work)
		}
		for i, span := range line.Spans {
			got.add(span.Work)
			if span.StartMs%line.WidthMs != 0 || i > 0 && span.StartMs <= line.Spans[i-1].StartMs || span.HeldMs < 0 || span.CPUMs < 0 {
				t.Fatalf("span %d is %+v", i, span)
			}
		}
		if got != want || len(line.Spans) > maxSpans {
			t.Fatalf("%d spans hold %+v, want %+v", len(line.Spans), got, want)
		}
	})
}

func TestTimeBetweenStartsCostsNoDetail(t *testing.T) {
	var line Timeline
	for _, start := range []int64{0, 100 * hour} {
		for i := range int64(100) {
			line.add(start+i*second, second, Work{Attempts: 1})
		}
	}
	if line.WidthMs != second {
		t.Errorf("a span is %d ms", line.WidthMs)
	}
}

func TestHistogram(t *testing.T) {
	var h Histogram
	if h.Bins() != nil || h.Quantile(0.5) != 0 || h.Mean() != 0 {
		t.Errorf("an empty histogram has %v", h.Bins())
	}
	for _, ms := range []int64{1000, 1100, 1200, 1300, 7400} {
		h.add(ms)
	}
	if got := fmt.Sprint(h.Bins(), h.Mean(), h.Quantile(0.5), h.Quantile(0.9)); got != "[{1s 2s 4} {2s 5s 0} {5s 10s 1}] 2.4s 1.2s 7.4s" {
		t.Error(got)
	}
}

func TestUsageIsBounded(t *testing.T) {
	tally := New(Scope{})
	const rows = maxHosts + 10
	for i := 1; i <= rows; i++ {
		r := logtest.Row(uint64(i), schema.Success)
		r.Host, r.Cores, r.Memory, r.Start = fmt.Sprint("n", i), i, int64(i)<<20, r.Start.Add(time.Duration(i)*time.Hour)
		tally.Add(&r)
	}
	u := tally.Usage()
	others := u.Hosts[len(u.Hosts)-1]
	if others.Name != OtherHosts || others.Attempts != 10 || len(u.Cores) != maxCoreClasses || len(u.Memory) != 13 || u.Attempts != rows {
		t.Errorf("%+v, %d classes of cores, %d of memory", others, len(u.Cores), len(u.Memory))
	}
}

func TestQuantilesAreWithinASixteenth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		times := rapid.SliceOfN(rapid.Int64Range(0, 1<<36), 1, 50).Draw(t, "times")
		var h Histogram
		for _, ms := range times {
			h.add(ms)
		}
		slices.Sort(times)
		want := times[(len(times)-1)/2]
		if got := h.Quantile(0.5).Milliseconds(); max(got-want, want-got) > want/16 {
			t.Fatalf("the median is %d, want %d", got, want)
		}
	})
}
