package host

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupLimits returns the tightest CPU quota, in cores, and memory limit on
// this process's cgroups and their ancestors. Schedulers set them on the job,
// some levels above the step that a worker runs in.
func (s system) cgroupLimits() (cores float64, memory int64) {
	cores, memory = math.Inf(1), math.MaxInt64
	limitCores := func(quota, period string) {
		if q, p := positive(quota), positive(period); q > 0 && p > 0 {
			cores = min(cores, float64(q)/float64(p))
		}
	}
	limitMemory := func(bytes string) {
		if n := positive(bytes); n > 0 {
			memory = min(memory, n)
		}
	}
	groups, mounts := s.text("proc/self/cgroup"), s.text("proc/self/mountinfo")
	for _, dir := range cgroupDirs(groups, mounts, "") {
		quota, period, _ := strings.Cut(s.text(dir+"/cpu.max"), " ")
		limitCores(quota, period)
		limitMemory(s.text(dir + "/memory.max"))
		limitMemory(s.text(dir + "/memory.high"))
	}
	for _, dir := range cgroupDirs(groups, mounts, "cpu") {
		limitCores(s.text(dir+"/cpu.cfs_quota_us"), s.text(dir+"/cpu.cfs_period_us"))
	}
	for _, dir := range cgroupDirs(groups, mounts, "memory") {
		limitMemory(s.text(dir + "/memory.limit_in_bytes"))
	}
	return cores, memory
}

// positive returns 0 for the ways of saying "no limit": "max", -1, or no file.
func positive(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return max(n, 0)
}

// cgroupDirs returns the folders of this process's group and its ancestors for
// a version 1 controller, or for version 2 if controller is empty.
func cgroupDirs(groups, mounts, controller string) (dirs []string) {
	group := ""
	for line := range strings.SplitSeq(groups, "\n") {
		// hierarchy:controllers:path
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 && hasItem(fields[1], controller) {
			group = fields[2]
		}
	}
	if group == "" {
		return nil
	}
	for line := range strings.SplitSeq(mounts, "\n") {
		// id parent device root point options ... - type source options
		before, after, _ := strings.Cut(line, " - ")
		mount, kind := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(kind) < 3 {
			continue
		}
		if controller == "" && kind[0] != "cgroup2" || controller != "" && (kind[0] != "cgroup" || !hasItem(kind[2], controller)) {
			continue
		}
		// A container sees only the part of the hierarchy below the mount's root.
		below, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(mount[3], "/")+"/")
		if !ok || strings.HasPrefix(below, "../") {
			continue
		}
		for dir := path.Clean("/" + below); ; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(mount[4], dir)[1:])
			if dir == "/" {
				return dirs
			}
		}
	}
	return nil
}

func hasItem(list, item string) bool { return slices.Contains(strings.Split(list, ","), item) }
