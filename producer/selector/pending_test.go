package selector

import (
	"maps"
	"testing"
)

func TestPendingCountsOnlyTheSizesThatWaitNow(t *testing.T) {
	j := newJob(0)
	j.config.Sizes, j.cores = true, map[uint32]int{1: 8, 2: 5, 3: 5, 4: 6}
	want := func(when string, want map[int]uint64) {
		t.Helper()
		got := map[int]uint64{}
		for _, tasks := range j.Pending() {
			for _, size := range tasks.Sizes {
				got[size.Cores] += size.Tasks
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", when, got, want)
		}
	}
	j.offer(Input, Run{First: 1, Last: 4})
	j.take(0, 1)
	want("at first", map[int]uint64{8: 1, 5: 2, 6: 1})
	j.take(2, 1)
	want("with two published", map[int]uint64{5: 1, 6: 1})
	j.PutBack(j.queues[0].id, Input, false, []uint32{2})
	j.cores[1] = 7
	j.Return(Input, 1, 0, 0, j.now)
	j.take(0, 1)
	want("with both back, and one smaller", map[int]uint64{7: 1, 5: 2, 6: 1})
	j.end(j.take(4, 1)...)
	if want("at the end", map[int]uint64{}); len(j.queues[0].sizes) > 0 {
		t.Errorf("the queue keeps %d sizes", len(j.queues[0].sizes))
	}
}

func TestSizesAreBoundedAndAnOutlierStaysApart(t *testing.T) {
	j := newJob(0)
	j.config.Sizes, j.cores[1] = true, 100_000
	for id := uint32(2); id <= 500; id++ {
		j.cores[id] = 100 + int(id)
	}
	j.offer(Input, Run{First: 1, Last: 500})
	j.take(0, 1)
	sizes, all := j.Pending()[0].Sizes, uint64(0)
	for _, size := range sizes {
		all += size.Tasks
	}
	if len(sizes) != maxSizes || all != 500 || sizes[0].Cores != 100_000 || sizes[0].Tasks != 1 {
		t.Errorf("%d tasks in %d sizes, the first %+v", all, len(sizes), sizes[0])
	}
}

func TestTheCensusNamesEachSizeThatLacksAWorker(t *testing.T) {
	j := newJob(0)
	j.cores = map[uint32]int{1: 64, 2: 16}
	j.offer(Input, Run{First: 1, Last: 3})
	j.take(0, 1)
	if c := j.Census(); c.Unserved != 2 || c.Lacking != "cores=64, or cores=16" {
		t.Errorf("got %+v", c)
	}
}
