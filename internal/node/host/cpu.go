package host

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// parseCPUList reads the kernel's "0-3,8" into ascending numbers.
func parseCPUList(list string) (cpus []int) {
	for part := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(cmp.Or(to, from))
		if errFirst != nil || errLast != nil {
			return nil
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// usableCPUs drops from the affinity mask the CPUs that could only be plugged
// in later. Without a mask it takes the first count.
func usableCPUs(allowed, online []int, count int) []int {
	if len(online) > 0 {
		present := slices.DeleteFunc(slices.Clone(allowed), func(cpu int) bool {
			_, found := slices.BinarySearch(online, cpu)
			return !found
		})
		if len(present) > 0 {
			return present
		}
	}
	if len(allowed) > 0 {
		return allowed
	}
	return parseCPUList(fmt.Sprintf("0-%d", count-1))
}

// coresFirst orders CPUs so that hyperthreads of a core already listed come last.
func (s system) coresFirst(cpus []int) []int {
	rank := make(map[int]int, len(cpus)) // among the allowed threads of its core
	for _, cpu := range cpus {
		if _, ranked := rank[cpu]; ranked {
			continue
		}
		next := 0
		for _, sibling := range parseCPUList(s.text(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))) {
			if _, allowed := slices.BinarySearch(cpus, sibling); allowed {
				rank[sibling] = next
				next++
			}
		}
	}
	return slices.SortedStableFunc(slices.Values(cpus), func(a, b int) int { return rank[a] - rank[b] })
}

// cpuModel falls back to the architecture on Arm, where the kernel gives no name.
func (s system) cpuModel() string {
	model := s.field("proc/cpuinfo", "model name", "cpu")
	return cmp.Or(strings.Join(strings.Fields(model), " "), runtime.GOARCH)
}
