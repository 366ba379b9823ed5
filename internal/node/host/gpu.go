package host

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// noSuchIndex and above name no device. HTCondor hides all GPUs with 10000.
const noSuchIndex = 1024

// The variables that list the GPUs which a process may use.
const (
	cudaList   = "CUDA_VISIBLE_DEVICES"
	rocmList   = "ROCR_VISIBLE_DEVICES"
	hipList    = "HIP_VISIBLE_DEVICES"
	openCLList = "GPU_DEVICE_ORDINAL" // AMD's
	intelList  = "ZE_AFFINITY_MASK"
)

// vendor is a maker of GPUs. The zero value also stands for a node with none.
type vendor int

const (
	nvidia vendor = iota
	amd
	intel
)

// lookup returns the last value of a variable, and whether it is set.
func lookup(env []string, name string) (string, bool) {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// listed returns the devices that a vendor's variables grant, and whether any is set.
func (v vendor) listed(env []string) (ids []string, set bool) {
	switch v {
	case intel:
		mask, _ := lookup(env, intelList)
		return parseDevices(mask), mask != "" && mask != "default" // both of which mean all
	case amd:
		rocm, hasROCm := lookup(env, rocmList)
		hip, hasHIP := lookup(env, hipList)
		if !hasROCm {
			return parseDevices(hip), hasHIP
		}
		// HIP's list has places in ROCm's, unless a scheduler has put the same devices in both.
		all := parseDevices(rocm)
		for _, id := range parseDevices(hip) {
			place, err := strconv.Atoi(id)
			if err != nil || place >= len(all) {
				return all, true
			}
			ids = append(ids, all[place])
		}
		if !hasHIP {
			return all, true
		}
		return ids, true
	default:
		cuda, set := lookup(env, cudaList)
		return parseDevices(cuda), set
	}
}

// gpus returns the devices that env grants, or else those that are present. The hardware
// decides whose variables count, because Slurm may set every vendor's.
func (s system) gpus(env []string) ([]string, vendor) {
	counts := [...]int{nvidia: s.nvidiaCount(), amd: s.amdCount(), intel: 0}
	present := [...]bool{nvidia: counts[nvidia] > 0, amd: counts[amd] > 0, intel: s.hasIntel()}
	for v := range intel + 1 {
		if ids, set := v.listed(env); set && present[v] {
			return ids, v
		}
	}
	for v := range intel {
		if !present[v] {
			continue
		}
		ids, set := nvidia.listed(env) // HIP obeys CUDA's list too
		for i := 0; !set && i < counts[v]; i++ {
			ids = append(ids, strconv.Itoa(i))
		}
		return ids, v
	}
	for v := range intel + 1 {
		if ids, _ := v.listed(env); len(ids) > 0 {
			return ids, v
		}
	}
	return nil, nvidia
}

// GPUVariables returns the KEY=value entries that show a process only the given places of GPUs.
func (n Node) GPUVariables(granted []int) []string {
	ids, ordinals := make([]string, len(granted)), make([]string, len(granted))
	for i, gpu := range granted {
		ids[i], ordinals[i] = n.GPUs[gpu], strconv.Itoa(i)
	}
	devices, places := "="+strings.Join(ids, ","), "="+strings.Join(ordinals, ",")
	switch {
	case n.vendor == amd: // HIP applies its lists to what ROCm's has left
		return []string{rocmList + devices, hipList + places, cudaList + places}
	case n.vendor == intel && len(granted) == 0:
		return []string{intelList + "=" + strconv.Itoa(noSuchIndex)}
	case n.vendor == intel:
		return []string{intelList + devices}
	}
	return []string{cudaList + devices}
}

// WithoutOtherGPULists drops the variables that would contradict GPUVariables, or that
// make a framework take this node's GPUs for another vendor's.
func (n Node) WithoutOtherGPULists(env []string) []string {
	if len(n.GPUs) == 0 {
		return env
	}
	others := [...][]string{
		nvidia: {rocmList, hipList, openCLList, intelList},
		amd:    {openCLList, intelList},
		intel:  {cudaList, rocmList, hipList, openCLList},
	}[n.vendor]
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return slices.Contains(others, key)
	})
}

// intelTile is a part of an Intel GPU, such as 0.1.
var intelTile = regexp.MustCompile(`^\d+\.\d+$`)

// parseDevices stops at the first entry that names no device, as CUDA does,
// which is how -1 and Slurm's NoDevFiles hide them all. It drops repeats.
func parseDevices(list string) (ids []string) {
	for id := range strings.SplitSeq(list, ",") {
		id = strings.TrimSpace(id)
		if index, err := strconv.Atoi(id); err == nil && 0 <= index && index < noSuchIndex {
			id = strconv.Itoa(index)
		} else if !strings.HasPrefix(id, "GPU-") && !strings.HasPrefix(id, "MIG-") && !intelTile.MatchString(id) {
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

// hasIntel gives no count: most such devices are a processor's own graphics.
func (s system) hasIntel() bool {
	makers, _ := fs.Glob(s.FS, "sys/class/drm/renderD*/device/vendor")
	return slices.ContainsFunc(makers, func(path string) bool { return s.text(path) == "0x8086" })
}
