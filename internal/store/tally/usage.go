package tally

import (
	"math/bits"
	"slices"
	"strings"
	"time"

	"salvo/internal/units"
	"salvo/schema"
)

const (
	maxHosts       = 4096
	maxCoreClasses = 64
	// Shorter attempts say little about the cores that they can use.
	minMeasuredMs = 100
)

// OtherHosts is the name under which hosts beyond the first 4,096 are counted.
const OtherHosts = "(others)"

// Usage sums up every attempt that ran, whatever became of its task. Times are
// in milliseconds, as in the log.
type Usage struct {
	Work
	Interrupted uint64 // attempts
	Lost        uint64 // attempts
	Retried     uint64 // attempts that failed with retries left
	CutAttempts uint64 // attempts that passed the output limit
	CutBytes    int64
	PeakRSS     int64
	// Remarks counts the successes with a reason, which tells of something that their exit status hides.
	Remarks       uint64
	FirstRemark   string
	FirstRemarkID uint64 // of its task

	Hosts     []Host        // in order of appearance
	Cores     []CoreClass   // successes, in order of appearance
	Memory    []MemoryClass // successes, in order of appearance
	Durations Histogram     // attempts that ran to their end
	Timeline  Timeline
}

// Work is a sum over attempts.
type Work struct {
	Attempts uint64
	Failed   uint64 // ended as failure, timeout or memory
	HeldMs   int64  // run time, times the cores asked for
	CPUMs    int64
}

func (w *Work) add(other Work) {
	w.Attempts += other.Attempts
	w.Failed += other.Failed
	w.HeldMs += other.HeldMs
	w.CPUMs += other.CPUMs
}

// Host is the work done on one host.
type Host struct {
	Name string
	Work
}

// CoreClass is the work of the successes that asked for one number of cores.
type CoreClass struct {
	Cores int
	Work
	Peak float64 // the most cores that one of them kept busy, on average over its run
}

// MemoryClass describes the successes whose memory requests lie within one
// power of two. Those that asked for none form a class too.
type MemoryClass struct {
	Least, Most int64 // asked for
	Tasks       uint64
	PeakRSS     int64
}

// Usage returns a copy of the sums.
func (t *Tally) Usage() Usage {
	u := t.state.Usage
	u.Hosts, u.Cores, u.Memory = slices.Clone(u.Hosts), slices.Clone(u.Cores), slices.Clone(u.Memory)
	u.Timeline.Spans, u.Durations.Steps = slices.Clone(u.Timeline.Spans), slices.Clone(u.Durations.Steps)
	return u
}

func (t *Tally) measure(r *schema.Result) {
	u := &t.state.Usage
	elapsed := units.Milliseconds(r.Elapsed)
	work := Work{
		Attempts: 1,
		HeldMs:   elapsed * int64(max(r.Cores, 1)),
		CPUMs:    units.Milliseconds(r.UserCPU) + units.Milliseconds(r.SystemCPU),
	}
	switch r.Status {
	case schema.Success:
		if r.Ranks == "" { // the advice on cores= and memory= would be wrong for the sums over ranks
			u.addCores(max(r.Cores, 1), elapsed, work)
			u.addMemory(r)
		}
		if r.Reason != "" {
			if u.Remarks++; u.Remarks == 1 {
				u.FirstRemark, u.FirstRemarkID = strings.Clone(r.Reason), r.ID
			}
		}
		u.Durations.add(elapsed)
	case schema.Failure, schema.Timeout, schema.Memory:
		work.Failed = 1
		if !r.Final && r.NextMemory == 0 {
			u.Retried++
		}
		u.Durations.add(elapsed)
	case schema.Interrupted:
		u.Interrupted++
	case schema.Lost:
		u.Lost++
		return
	default:
		if elapsed == 0 { // it never started
			return
		}
	}
	u.add(work)
	u.PeakRSS = max(u.PeakRSS, r.MaxRSS)
	if r.DroppedBytes > 0 {
		u.CutAttempts++
		u.CutBytes += r.DroppedBytes
	}
	if r.Ranks != "" {
		t.addRanks(r, work)
	} else if r.Host != "" {
		t.host(r.Host).add(work)
	}
	if !r.Start.IsZero() {
		if r.Status == schema.Interrupted {
			work.Attempts = 0 // it held its cores, but is no throughput
		}
		u.Timeline.add(r.Start.UnixMilli(), elapsed, work)
	}
}

// addRanks shares an MPI task's time among its hosts. The attempt itself counts for the first.
func (t *Tally) addRanks(r *schema.Result, work Work) {
	parts, ranks := r.Parts(), int64(0)
	for _, part := range parts {
		ranks += int64(part.Ranks)
	}
	for _, part := range parts {
		t.host(part.Host).add(Work{work.Attempts, work.Failed, work.HeldMs * int64(part.Ranks) / ranks, work.CPUMs * int64(part.Ranks) / ranks})
		work.Attempts, work.Failed = 0, 0
	}
}

func (t *Tally) host(name string) *Host {
	hosts := &t.state.Usage.Hosts
	if t.lastHost < len(*hosts) && (*hosts)[t.lastHost].Name == name {
		return &(*hosts)[t.lastHost]
	}
	place, ok := t.hosts[name]
	if !ok && len(*hosts) >= maxHosts {
		name = OtherHosts
		place, ok = t.hosts[name]
	}
	if !ok {
		name, place = strings.Clone(name), len(*hosts)
		t.hosts[name] = place
		*hosts = append(*hosts, Host{Name: name})
	}
	t.lastHost = place
	return &(*hosts)[place]
}

func (u *Usage) addCores(cores int, elapsed int64, work Work) {
	i := slices.IndexFunc(u.Cores, func(c CoreClass) bool { return c.Cores == cores })
	if i < 0 {
		if i = len(u.Cores); i == maxCoreClasses {
			return
		}
		u.Cores = append(u.Cores, CoreClass{Cores: cores})
	}
	class := &u.Cores[i]
	class.add(work)
	if elapsed >= minMeasuredMs {
		class.Peak = max(class.Peak, float64(work.CPUMs)/float64(elapsed))
	}
}

func (u *Usage) addMemory(r *schema.Result) {
	order := bits.Len64(uint64(r.Memory))
	i := slices.IndexFunc(u.Memory, func(c MemoryClass) bool { return bits.Len64(uint64(c.Most)) == order })
	if i < 0 {
		i = len(u.Memory)
		u.Memory = append(u.Memory, MemoryClass{Least: r.Memory})
	}
	class := &u.Memory[i]
	class.Tasks++
	class.Least, class.Most = min(class.Least, r.Memory), max(class.Most, r.Memory)
	class.PeakRSS = max(class.PeakRSS, r.MaxRSS)
}

func duration(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }
