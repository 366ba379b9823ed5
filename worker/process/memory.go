package process

import (
	"slices"
	"sync/atomic"
	"time"

	"salvo/internal/units"
)

const (
	sampleEvery = 50 * time.Millisecond
	// confirmAfter is the time to a second sample that must agree, since a
	// process between vfork and exec shows its parent's memory as its own.
	confirmAfter = 5 * time.Millisecond
	// sampleShare keeps sampling to about a twentieth of one core.
	sampleShare = 20
	// A task that is smaller than this process is looked at after firstLook, and then
	// after each further half of its time so far, up to maxLookGap.
	firstLook  = 20 * time.Millisecond
	maxLookGap = 2 * time.Second
	// floorSlack covers the error in the kernel's count of resident pages.
	floorSlack = 4 << 20
)

// sampleMemory has the attempts killed that are over their limits, and returns
// the time to the next sample.
func (f *family) sampleMemory(limited []*attempt) time.Duration {
	start := time.Now()
	members := f.survey().members
	doubt := false
	for _, a := range limited {
		used := memoryOf(f.withOwnMemory(members[a], a), a.memory)
		if used <= a.memory {
			a.strikes = 0
		} else if a.strikes++; a.strikes == 1 {
			doubt = true
			continue
		}
		a.peak.Store(max(a.peak.Load(), used))
		if a.strikes == 2 {
			a.overLimit.Store(true)
			a.slot.poller.interrupt()
		}
	}
	if doubt {
		return confirmAfter
	}
	return min(max(sampleEvery, sampleShare*time.Since(start)), strangersLast/2)
}

// withOwnMemory leaves out the processes that show this one's memory: a leader that
// has not called exec, and the command that it is starting.
func (f *family) withOwnMemory(procs []proc, a *attempt) []proc {
	leader := 0
	f.mu.Lock()
	if f.running[a.serial] == a { // or else its Starter may be closed
		leader = a.slot.starter.Pid()
	}
	f.mu.Unlock()
	if !slices.ContainsFunc(procs, func(p proc) bool { return p.pid == leader && p.beforeExec }) {
		return procs
	}
	return slices.DeleteFunc(slices.Clone(procs), func(p proc) bool { return p.beforeExec && (p.pid == leader || p.parent == leader) })
}

// memoryOf returns the resident bytes of a task's processes. Pages that they
// share are counted once only if that decides whether they are within limit,
// because finding out is slow.
func memoryOf(procs []proc, limit int64) (used int64) {
	for _, p := range procs {
		used += p.resident
	}
	if used <= limit || len(procs) == 1 {
		return used
	}
	used = 0
	for _, p := range procs {
		share, ok := sumKilobytes(procPath(p.pid, "smaps_rollup"), "Pss:")
		if !ok { // before Linux 4.14
			share, ok = sumKilobytes(procPath(p.pid, "smaps"), "Pss:")
		}
		if !ok { // gone, or not open to inspection
			now, _ := readProc(p.pid)
			share = now.resident
		}
		used += share
	}
	return used
}

// peakFloor is this process's peak when it was last read, plus floorSlack. It only grows.
var peakFloor atomic.Int64

// ownPeak returns a peak that the kernel reports for a child, or 0 if that may be
// this process's, from which Linux starts the child's count.
func ownPeak(reported int64) int64 {
	if reported > peakFloor.Load() {
		peak, ok := sumKilobytes("/proc/self/status", "VmHWM:")
		if !ok {
			return 0
		}
		if peakFloor.Store(peak + floorSlack); reported > peak+floorSlack {
			return reported
		}
	}
	return 0
}

// lookAtPeak records the peak of the largest process below the leader, if a look is
// due. It returns when the next one is.
func (a *attempt) lookAtPeak() time.Time {
	now := time.Now()
	if a.lookAt.IsZero() {
		a.lookAt = now.Add(firstLook)
	}
	if now.Before(a.lookAt) {
		return a.lookAt
	}
	for pids := []int{a.pid}; len(pids) > 0; pids = pids[1:] {
		// A process that has not called exec may be on this one's memory.
		if p, ok := readProc(pids[0]); ok && !p.beforeExec {
			peak, _ := sumKilobytes(procPath(p.pid, "status"), "VmHWM:")
			a.seenPeak = max(a.seenPeak, peak)
		}
		pids = append(pids, childrenOf(pids[0])...)
	}
	a.lookAt = time.Now().Add(min(max(now.Sub(a.outcome.Start)/2, firstLook), maxLookGap) + sampleShare*time.Since(now))
	return a.lookAt
}

// judgeMemory also catches a process that passed the limit between samples.
func (a *attempt) judgeMemory(kernelPeak int64) {
	o, limit := &a.outcome, a.memory
	if o.Ended == Exited && limit > 0 && (a.overLimit.Load() || kernelPeak > limit) {
		o.Ended = OutOfMemory
	}
	if o.Ended == OutOfMemory {
		o.Reason = "used more than its memory of " + units.FormatSize(limit)
	}
}
