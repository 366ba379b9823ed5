package host

import (
	"os"
	"strings"
)

// OOMCounter counts the processes that the kernel has killed for want of memory: those of this
// process's cgroup, or without one those of the node. Before Linux 4.13 it stays 0.
type OOMCounter struct {
	sys  system
	file string
}

// NewOOMCounter finds the counter of this process.
func NewOOMCounter() OOMCounter { return system{os.DirFS("/")}.oomCounter() }

func (s system) oomCounter() OOMCounter {
	groups, mounts := s.text("proc/self/cgroup"), s.text("proc/self/mountinfo")
	for _, version := range [...]struct{ controller, file string }{{"memory", "/memory.oom_control"}, {"", "/memory.events"}} {
		for _, dir := range cgroupDirs(groups, mounts, version.controller) {
			if strings.Contains(s.text(dir+version.file), oomKills) {
				return OOMCounter{s, dir + version.file}
			}
		}
	}
	return OOMCounter{s, "proc/vmstat"}
}

// oomKills starts the counter's line in each of the files.
const oomKills = "\noom_kill "

// Kills returns the count now.
func (c OOMCounter) Kills() int64 {
	_, rest, _ := strings.Cut(c.sys.text(c.file), oomKills)
	count, _, _ := strings.Cut(rest, "\n")
	return positive(count)
}
