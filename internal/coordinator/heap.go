package coordinator

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

// By Go's default the heap doubles between collections. That is too seldom for a
// large one, which is mostly the lasting buffers of a fleet's connections, and too
// often for a small one. So the growth is kept within these bounds, of which those
// in percent come first.
const (
	leastGrowth, mostGrowth   = 16 << 20, 48 << 20
	leastPercent, mostPercent = 30, 400
)

// heapPacer sets how often garbage is collected, unless the user has.
type heapPacer struct{ percent int }

func (p *heapPacer) adjust() {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := sample[0].Value.Uint64() + 1
	growth := min(max(live, leastGrowth), mostGrowth)
	percent := min(max(int(10*growth/live)*10, leastPercent), mostPercent) // in steps, since a change stops the world
	if percent != p.percent && os.Getenv("GOGC") == "" {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}
