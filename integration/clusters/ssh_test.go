//go:build clusters

package clusters

import (
	"strings"
	"testing"
)

// idle is a listing of the queue for a job that has no scheduler.
const idle = `salvo status "$JOB" --json | grep '"state":"running"' || true`

func TestSSH(t *testing.T) {
	c := up(t, "ssh")
	c.story(t, "hosts", func(t *testing.T, u *user) {
		equal(t, "nodes", u.nodes(u.sh("salvo nodes --json --hosts 'n[1-2]:4,root@n3:2'")), "n1:ready:4:4 n2:ready:4:4 n3:ready:2:2")
		u.job = `it's $my job`
		u.write("tasks.txt", strings.Repeat(`echo "$(greet) $MARK $PWD $TMPDIR" >"on.$(uname -n)"; `+gatedTask, 29))
		// The last task comes through a pipe, none of which ssh may swallow.
		wait := u.start("login", `greet() { echo hello; }; export -f greet; export MARK=travelled TMPDIR=$PWD
			{ cat tasks.txt; until [ -e go ]; do sleep 0.2; done; echo true; } | salvo run --job-dir "$JOB" --hosts 'n[1-2]:4,root@n3:2'`)
		u.usesEveryCore(idle)
		equal(t, "exit status", wait(), 0)
		contains(t, u.read("on.n2"), "hello travelled "+u.dir+" ", "/tmp/n2\n")
	})
	c.story(t, "a name that resolves to an unreachable address, and a node that never joins", func(t *testing.T, u *user) {
		// Debian's /etc/hosts has such an entry for the machine's own name.
		u.on("n1", `ip link add closed type veth peer name closed-peer; ip addr add 10.0.0.1/24 dev closed; ip link set closed up; ip link set closed-peer up
			sed 's/.* n1$/10.0.0.1 n1/' /etc/hosts >hosts; cp /etc/hosts hosts.before; cat hosts >/etc/hosts`)
		t.Cleanup(func() { u.on("n1", "cat hosts.before >/etc/hosts; ip link del closed") })
		u.gate(0, 8)
		wait := u.start("n1", "salvo run tasks.txt --hosts n1:1,n2:2,absent:4")
		u.awaitStarted(3)
		u.await("the missing node to be named", func() bool { return strings.Contains(u.read("run.log"), "absent") })
		u.release()
		equal(t, "exit status", wait(), 0)
		equal(t, "most at once", u.peaks(), "map[n1:1 n2:2]")
	})
	c.story(t, "a worker that is killed is started again", func(_ *testing.T, u *user) {
		// The first task kills the whole login of its worker, keeper and all.
		u.write("tasks.txt", "mkdir once || exit 0; kill -KILL $(cut -d' ' -f4 /proc/$PPID/stat) $PPID\ntrue\n")
		u.sh("salvo run tasks.txt --hosts n2:1 --worker-timeout 3s")
		u.succeeded(2)
	})
}

// The job script runs on n1 with the variables that each scheduler documents.
func TestStandInLaunchers(t *testing.T) {
	c := up(t, "ssh")
	for name, s := range map[string]struct{ variables, nodes, status string }{
		"torque": {
			variables: "PBS_JOBID=1.server PBS_NP=10 PBS_ENVIRONMENT=PBS_BATCH",
			nodes:     strings.Repeat("n1\n", 4) + strings.Repeat("n2\n", 4) + "n3\nn3\n",
			status:    "    Walltime.Remaining = 600\n",
		},
		"pbspro": {
			variables: "PBS_JOBID=1.server NCPUS=4 OMP_NUM_THREADS=4",
			nodes:     "n1\nn2\nn2\nn3\n",
			status: "    exec_host = n1/0*4+n2/0*2+n2/1*2+n3/0*2\n    exec_vnode = (n1:ncpus=4)+(n2:ncpus=2)+(n2:nc\n\tpus=2)+(n3:ncpus=2)\n" +
				"    Resource_List.walltime = 00:10:00\n",
		},
		"lsf": {variables: "LSB_JOBID=1 LSB_MCPU_HOSTS='n1 4 n2 4 n3 2 '"},
	} {
		c.story(t, name, func(t *testing.T, u *user) {
			u.write("tasks.txt", strings.Repeat(`echo $(umask) $(ulimit -Sn) $(ulimit -Ss) $(cat "${LSB_DJOB_HOSTFILE:-$PBS_NODEFILE}") >"on.$(uname -n)"; `+
				`cut -d' ' -f6 /proc/$PPID/stat >"session.$(uname -n)"; `+gatedTask, 30))
			u.write("nodes", s.nodes)
			u.write("qstat.txt", s.status)
			inJob := "PATH=" + sources + "/standins:$PATH PBS_O_WORKDIR=$PWD PBS_NODEFILE=$PWD/nodes " + s.variables
			equal(t, "nodes", u.nodes(u.on("n1", inJob+" salvo nodes --json")), "n1:ready:4:4 n2:ready:4:4 n3:ready:2:2")
			wait := u.start("n1", "umask 027; ulimit -Sn 777; ulimit -Ss 9999; cut -d' ' -f6 /proc/$$/stat >session; "+inJob+" $SCRIPTS/jobs/"+name+".sh")
			u.awaitStarted(1)
			contains(t, u.sh("salvo status tasks.txt --json"), `"scheduler":"`+name+`"`, `"deadline"`)
			u.usesEveryCore(idle)
			equal(t, "exit status", wait(), 0)
			equal(t, "umask, limits and hosts of a task", u.read("on.n2"), "0027 777 9999 n2\n")
			if name != "lsf" {
				equal(t, "the first worker's session", u.read("session.n1"), u.read("session"))
			}
		})
	}
}
