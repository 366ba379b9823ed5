package host

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// noSuchIndex and above name no device. HTCondor hides all GPUs with 10000.
const noSuchIndex = 1024

// gpus returns the devices that env grants, or else those that are present.
func (s system) gpus(env []string) []string {
	names, amd := []string{"CUDA_VISIBLE_DEVICES=", "ROCR_VISIBLE_DEVICES="}, s.amdCount()
	if amd > 0 {
		slices.Reverse(names) // HIP reads CUDA's list as places in ROCm's
	}
	granted := false
	for _, name := range names {
		for _, entry := range slices.Backward(env) {
			if list, ok := strings.CutPrefix(entry, name); ok {
				if ids := parseDevices(list); len(ids) > 0 {
					return ids
				}
				granted = true
				break
			}
		}
	}
	if granted {
		return nil
	}
	var ids []string
	for i := range max(s.nvidiaCount(), amd) {
		ids = append(ids, strconv.Itoa(i))
	}
	return ids
}

// parseDevices stops at the first entry that names no device, as CUDA does,
// which is how -1 and Slurm's NoDevFiles hide them all. It drops repeats.
func parseDevices(list string) (ids []string) {
	for id := range strings.SplitSeq(list, ",") {
		id = strings.TrimSpace(id)
		if index, err := strconv.Atoi(id); err == nil && 0 <= index && index < noSuchIndex {
			id = strconv.Itoa(index)
		} else if !strings.HasPrefix(id, "GPU-") && !strings.HasPrefix(id, "MIG-") {
			break
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// nvidiaCount counts device files without opening them, which can take seconds.
func (s system) nvidiaCount() int {
	devices, _ := fs.Glob(s.FS, "dev/nvidia[0-9]*")
	return len(devices)
}

// amdCount counts the compute nodes that have shader units, unlike the CPUs
// listed beside them. The kernel hides those that the cgroup denies.
func (s system) amdCount() (count int) {
	if _, err := fs.Stat(s.FS, "dev/kfd"); err != nil {
		return 0
	}
	const nodes = "sys/class/kfd/kfd/topology/nodes"
	entries, _ := fs.ReadDir(s.FS, nodes)
	for _, entry := range entries {
		for line := range strings.SplitSeq(s.text(path.Join(nodes, entry.Name(), "properties")), "\n") {
			if units, ok := strings.CutPrefix(line, "simd_count "); ok && positive(units) > 0 {
				count++
			}
		}
	}
	return count
}
