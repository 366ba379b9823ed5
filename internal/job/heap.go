package job

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The heap may grow by heapSlack between collections, and always by
	// leastGrowth percent. By Go's default it would double, and most of a large
	// one is the buffers of a large fleet's connections, which last.
	heapSlack   = 64 << 20
	leastGrowth = 30
)

// heapPacer sets how often garbage is collected, unless the user has.
type heapPacer struct{ percent int }

func (p *heapPacer) adjust() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// In steps of ten, since each change stops the world.
	percent := min(max(10*int(10*heapSlack/(live[0].Value.Uint64()+1)), leastGrowth), 100)
	if percent != p.percent && os.Getenv("GOGC") == "" {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}
