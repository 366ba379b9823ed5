package resident

import (
	"time"

	"golang.org/x/sys/unix"

	"salvo/worker/process"
)

// readEvery bounds how often /proc is read for a program, which costs as much as several brief tasks.
const readEvery = 50 * time.Millisecond

// meter shares out what a program uses. Its first process has a precise clock, which one system
// call reads. What its other processes use goes to the task that ends when /proc is read next.
type meter struct {
	charged time.Duration // to tasks so far
	tree    process.Tree
	readAt  time.Time
}

// measure gives the outcome of a task that has just ended its CPU time and memory.
func (m *meter) measure(p *program, o *process.Outcome) {
	var total time.Duration
	if pid := p.spec.Attachment.Pid(); p.hasEnded() {
		m.tree = process.Tree{UserCPU: p.exit.UserCPU, SystemCPU: p.exit.SystemCPU, Peak: max(m.tree.Peak, p.exit.MaxRSS)}
		total = m.tree.UserCPU + m.tree.SystemCPU
	} else {
		if now := o.Start.Add(o.Elapsed); now.Sub(m.readAt) > readEvery || o.Elapsed > readEvery/5 {
			m.tree, m.readAt = process.ReadTree(pid), now
		}
		total = cpuClock(pid) + m.tree.UserCPU + m.tree.SystemCPU - m.tree.LeaderCPU
	}
	used := max(total-m.charged, 0)
	m.charged += used
	if m.tree.SystemCPU > 0 {
		o.SystemCPU = time.Duration(float64(used) * float64(m.tree.SystemCPU) / float64(m.tree.UserCPU+m.tree.SystemCPU))
	}
	o.UserCPU, o.MaxRSS = used-o.SystemCPU, m.tree.Peak
}

// cpuClock returns the CPU time of all threads of a process, or 0 if it is gone.
func cpuClock(pid int) time.Duration {
	const scheduled = 2 // the kernel's CPUCLOCK_SCHED; the id is built as by clock_getcpuclockid(3)
	var t unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|scheduled), &t)
	return time.Duration(t.Nano())
}
