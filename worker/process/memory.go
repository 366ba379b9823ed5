package process

import (
	"slices"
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

// judgeMemory also catches a process that passed the limit between samples.
// The peak that the kernel reports starts from this process's own, so it proves
// nothing unless it is higher.
func (a *attempt) judgeMemory(kernelPeak int64) {
	o, limit := &a.outcome, a.memory
	if o.Ended == Exited && limit > 0 {
		if a.overLimit.Load() {
			o.Ended = OutOfMemory
		} else if kernelPeak > limit {
			if floor, ok := sumKilobytes("/proc/self/status", "VmHWM:"); ok && kernelPeak > floor+floorSlack {
				o.Ended = OutOfMemory
			}
		}
	}
	if o.Ended == OutOfMemory {
		o.Reason = "used more than its memory of " + units.FormatSize(limit)
	}
}
