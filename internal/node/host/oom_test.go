package host

import "testing"

func TestOOMKillsAreThoseOfTheNearestCgroupThatCountsThem(t *testing.T) {
	for want, tree := range map[int64]files{
		2: {
			"proc/self/cgroup": "0::/job/step\n", "proc/self/mountinfo": unifiedMount,
			"sys/fs/cgroup/job/memory.events": "low 0\nmax 40\noom 5\noom_kill 2\noom_group_kill 0\n",
		},
		3: {
			"proc/self/cgroup": "4:memory:/job\n", "proc/self/mountinfo": legacyMounts,
			"sys/fs/cgroup/memory/job/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n",
		},
		9: {},
	} {
		tree["proc/vmstat"] = "nr_free_pages 1\noom_kill 9\npgfault 4\n"
		if got := machine(tree).oomCounter().Kills(); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
