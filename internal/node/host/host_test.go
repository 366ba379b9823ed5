package host

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

const (
	unifiedMount = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
	legacyMounts = "25 18 0:22 / /sys/fs/cgroup/cpuset rw shared:10 - cgroup cgroup rw,cpuset\n" +
		"26 18 0:23 / /sys/fs/cgroup/cpu,cpuacct rw shared:11 - cgroup cgroup rw,cpuacct,cpu\n" +
		"27 18 0:24 / /sys/fs/cgroup/memory rw shared:12 - cgroup cgroup rw,memory\n"
)

type files map[string]string

// machine has 32 CPUs and 64 GiB, unless changes say otherwise.
func machine(changes files) system {
	tree := fstest.MapFS{}
	for _, layer := range []files{{
		"proc/self/status":              "Name:\tsalvo\nCpus_allowed:\tffffffff\nCpus_allowed_list:\t0-31\n",
		"proc/meminfo":                  "MemTotal:       67108864 kB\nMemFree:         1024 kB\n",
		"proc/cpuinfo":                  "processor\t: 0\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Xeon(R)  Gold 6130\n",
		"sys/devices/system/cpu/online": "0-31\n",
	}, changes} {
		for path, content := range layer {
			tree[path] = &fstest.MapFile{Data: []byte(content)}
		}
	}
	return system{tree}
}

func TestCPUsFollowTheGrantWithDistinctCoresFirst(t *testing.T) {
	siblings := func(cpu string) string { return "sys/devices/system/cpu/cpu" + cpu + "/topology/thread_siblings_list" }
	for name, c := range map[string]struct {
		allowed string
		files   files
		want    []int
	}{
		"scattered":          {"21-22,26", files{}, []int{21, 22, 26}},
		"adjacent threads":   {"0-3", files{siblings("0"): "0-1", siblings("2"): "2-3"}, []int{0, 2, 1, 3}},
		"half of a core":     {"1-3", files{siblings("1"): "0-1", siblings("2"): "2-3"}, []int{1, 2, 3}},
		"distant threads":    {"0,16-17", files{siblings("0"): "0,16", siblings("17"): "1,17"}, []int{0, 17, 16}},
		"four threads":       {"0-2,4-5", files{siblings("0"): "0-3", siblings("4"): "4-7"}, []int{0, 4, 1, 5, 2}},
		"not yet plugged in": {"30-127", files{}, []int{30, 31}},
	} {
		c.files["proc/self/status"] = "Cpus_allowed_list:\t" + c.allowed
		want := Node{CPUModel: "Xeon(R) Gold 6130", CPUs: c.want, Cores: len(c.want), TotalCores: 32, Memory: 64 << 30}
		if diff := cmp.Diff(want, inspect(machine(c.files), nil), cmp.AllowUnexported(Node{})); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestCgroupsLimitCoresAndMemory(t *testing.T) {
	for name, c := range map[string]struct {
		groups, mounts string
		files          files
		cores          int
		memory         int64
	}{
		"version 2, set on an ancestor": {"0::/job/step/task", unifiedMount, files{
			"job/cpu.max": "250000 100000", "job/memory.max": "8589934592",
			"job/step/task/cpu.max": "max 100000", "job/step/task/memory.max": "max",
		}, 3, 8 << 30},
		"version 2, throttled below the maximum": {"0::/job", unifiedMount, files{
			"job/cpu.max": "10000 100000", "job/memory.max": "8589934592", "job/memory.high": "4294967296",
		}, 1, 4 << 30},
		"version 2, more than the machine has": {"0::/", unifiedMount, files{
			"cpu.max": "6400000 100000", "memory.max": "1099511627776",
		}, 32, 64 << 30},
		"version 1": {"5:cpuset:/other\n4:cpuacct,cpu:/job\n3:memory:/job/step\n0::/", legacyMounts, files{
			"cpu,cpuacct/job/cpu.cfs_quota_us": "400000", "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
			"memory/job/memory.limit_in_bytes": "1073741824", "memory/job/step/memory.limit_in_bytes": "9223372036854771712",
		}, 4, 1 << 30},
		"version 1, unlimited": {"4:cpuacct,cpu:/\n3:memory:/", legacyMounts, files{
			"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000",
			"memory/memory.limit_in_bytes": "9223372036854771712",
		}, 32, 64 << 30},
		"container that sees only its own group": {"3:memory:/pod/a", strings.ReplaceAll(legacyMounts, " / ", " /pod/a "), files{
			"memory/memory.limit_in_bytes": "1073741824",
		}, 32, 1 << 30},
		"group outside the namespace": {"0::/../other", unifiedMount, files{"memory.max": "1024"}, 32, 64 << 30},
	} {
		changes := files{"proc/self/cgroup": c.groups, "proc/self/mountinfo": c.mounts}
		for path, content := range c.files {
			changes["sys/fs/cgroup/"+path] = content + "\n"
		}
		if got := inspect(machine(changes), nil); got.Cores != c.cores || got.Memory != c.memory || len(got.CPUs) != 32 {
			t.Errorf("%s: got %d cores and %d bytes, want %d and %d", name, got.Cores, got.Memory, c.cores, c.memory)
		}
	}
}

func TestGPUsAreThoseGranted(t *testing.T) {
	node := machine(files{"dev/nvidia0": "", "dev/nvidia5": "", "dev/nvidiactl": "", "dev/nvidia-uvm": ""})
	for env, want := range map[string]string{
		"":                                              "0 1",
		"CUDA_VISIBLE_DEVICES=2,3":                      "2 3",
		"CUDA_VISIBLE_DEVICES=3, 2,03,":                 "3 2",
		"CUDA_VISIBLE_DEVICES=GPU-8e1b,MIG-4c2f":        "GPU-8e1b MIG-4c2f",
		"CUDA_VISIBLE_DEVICES=0,2,-1,1":                 "0 2",
		"CUDA_VISIBLE_DEVICES=":                         "",
		"CUDA_VISIBLE_DEVICES=-1":                       "",
		"CUDA_VISIBLE_DEVICES=10000":                    "",
		"CUDA_VISIBLE_DEVICES=NoDevFiles":               "",
		"ROCR_VISIBLE_DEVICES=1":                        "0 1",
		"CUDA_VISIBLE_DEVICES=;ROCR_VISIBLE_DEVICES=4":  "",
		"CUDA_VISIBLE_DEVICES=1;CUDA_VISIBLE_DEVICES=7": "7",
	} {
		if got := inspect(node, strings.Split(env, ";")).GPUs; !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}

func TestAMDGPUs(t *testing.T) {
	const nodes = "sys/class/kfd/kfd/topology/nodes/"
	node := machine(files{
		"dev/kfd":              "",
		nodes + "0/properties": "cpu_cores_count 32\nsimd_count 0\n",
		nodes + "1/properties": "cpu_cores_count 0\nsimd_count 440\n",
	})
	if got := inspect(node, nil).GPUs; !slices.Equal(got, []string{"0"}) {
		t.Errorf("got %q", got)
	}
	if got := inspect(node, []string{"CUDA_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES=3"}).GPUs; !slices.Equal(got, []string{"3"}) {
		t.Errorf("got %q, want ROCm's list", got)
	}
}

func TestATaskGetsOnlyItsVendorsVariables(t *testing.T) {
	const fromSlurm = "CUDA_VISIBLE_DEVICES=2,3 ROCR_VISIBLE_DEVICES=2,3 ZE_AFFINITY_MASK=2,3 GPU_DEVICE_ORDINAL=2,3"
	const onAMD = "ROCR_VISIBLE_DEVICES=3 HIP_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=0"
	radeon := files{"dev/kfd": "", "sys/class/kfd/kfd/topology/nodes/1/properties": "simd_count 440\n"}
	arc := files{"sys/class/drm/renderD128/device/vendor": "0x8086\n"}
	for _, test := range []struct {
		hardware  files
		env, want string // for a task with the second GPU
	}{
		{files{"dev/nvidia0": "", "sys/class/drm/renderD128/device/vendor": "0x8086"}, fromSlurm, "CUDA_VISIBLE_DEVICES=3"},
		{radeon, fromSlurm, onAMD},
		{radeon, "HIP_VISIBLE_DEVICES=2,3", onAMD},
		{radeon, "CUDA_VISIBLE_DEVICES=2,3", onAMD},
		{radeon, "ROCR_VISIBLE_DEVICES=1,2,3 HIP_VISIBLE_DEVICES=0,2", onAMD},
		{radeon, "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=2,3", onAMD},
		{arc, fromSlurm, "ZE_AFFINITY_MASK=3"},
		{arc, "ZE_AFFINITY_MASK=0.0,0.1", "ZE_AFFINITY_MASK=0.1"},
	} {
		env := strings.Fields(test.env)
		node := inspect(machine(test.hardware), env)
		got := append(node.WithoutOtherGPULists(env), node.GPUVariables([]int{1})...)
		for _, name := range []string{cudaList, rocmList, hipList, openCLList, intelList} {
			value, set := lookup(got, name)
			if want, wanted := lookup(strings.Fields(test.want), name); value != want || set != wanted {
				t.Errorf("%s: got %q, want %s", test.env, got, test.want)
			}
		}
	}
	if got := inspect(machine(arc), []string{"ZE_AFFINITY_MASK=0"}).GPUVariables(nil); got[0] != "ZE_AFFINITY_MASK=1024" {
		t.Errorf("got %q, but an empty mask shows every device", got)
	}
}

func TestCPUModelOnOtherArchitectures(t *testing.T) {
	for cpuinfo, want := range map[string]string{
		"processor\t: 0\ncpu\t\t: POWER9, altivec supported\n": "POWER9, altivec supported",
		"processor\t: 0\nCPU part\t: 0xd0c\n":                  runtime.GOARCH,
	} {
		if got := machine(files{"proc/cpuinfo": cpuinfo}).cpuModel(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestThisMachine(t *testing.T) {
	got := Inspect(nil)
	if got.Name == "" || len(got.CPUs) != runtime.NumCPU() || got.Cores < 1 || got.Cores > got.TotalCores || got.Memory <= 0 {
		t.Errorf("got %+v", got)
	}
}
