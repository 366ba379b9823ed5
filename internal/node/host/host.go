package host

import (
	"bufio"
	"cmp"
	"io/fs"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Node describes the machine that this process runs on.
type Node struct {
	Name       string
	CPUModel   string
	CPUs       []int    // allowed by the affinity mask; one of each core comes before any second
	Cores      int      // usable: len(CPUs), or the cgroup's quota if that is less
	TotalCores int      // CPUs that are online
	Memory     int64    // usable bytes: the machine's, or the cgroup's limit if that is less
	GPUs       []string // ids to hand out, as their vendor's variable takes them
	vendor     vendor
}

// Inspect describes this node for a process whose environment is env. What
// cannot be read sets no limit.
func Inspect(env []string) Node {
	node := inspect(system{os.DirFS("/")}, env)
	name, _ := os.Hostname()
	node.Name = cmp.Or(name, "localhost")
	return node
}

func inspect(sys system, env []string) Node {
	allowed := parseCPUList(sys.field("proc/self/status", "Cpus_allowed_list"))
	online := parseCPUList(sys.text("sys/devices/system/cpu/online"))
	allowed = usableCPUs(allowed, online, runtime.NumCPU())
	node := Node{
		CPUModel:   sys.cpuModel(),
		CPUs:       sys.coresFirst(allowed),
		Cores:      len(allowed),
		TotalCores: max(len(online), len(allowed)),
	}
	node.GPUs, node.vendor = sys.gpus(env)
	kilobytes, _ := strconv.ParseInt(strings.TrimSuffix(sys.field("proc/meminfo", "MemTotal"), " kB"), 10, 64)
	node.Memory = kilobytes << 10

	cores, memory := sys.cgroupLimits()
	if cores < float64(node.Cores) {
		node.Cores = max(1, int(math.Ceil(cores)))
	}
	node.Memory = min(node.Memory, memory)
	return node
}

// system is the root of the file tree, with /proc, /sys and /dev in it.
type system struct{ fs.FS }

// text returns a file's content without the space around it, or nothing.
func (s system) text(path string) string {
	content, _ := fs.ReadFile(s.FS, path)
	return strings.TrimSpace(string(content))
}

// field returns the value of the first line like "key: value" for one of keys.
// It reads no further, since all of /proc/cpuinfo is slow on a large machine.
func (s system) field(path string, keys ...string) string {
	file, err := s.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if key, value, _ := strings.Cut(lines.Text(), ":"); slices.Contains(keys, strings.TrimSpace(key)) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
