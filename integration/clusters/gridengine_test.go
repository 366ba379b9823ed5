//go:build clusters

package clusters

import (
	"strings"
	"testing"
)

const qstat = "qstat"

func TestGridEngine(t *testing.T) {
	c := up(t, "gridengine")
	c.story(t, "the ready script uses every slot", func(_ *testing.T, u *user) {
		u.gate(0, 30)
		u.sh("qsub -o job.out $SCRIPTS/jobs/gridengine.sh")
		u.usesEveryCore(qstat)
	})
	c.story(t, "deleted, then resubmitted with fewer slots", func(_ *testing.T, u *user) {
		u.gate(20, 12)
		id := u.sh("qsub -terse -o job.out $SCRIPTS/jobs/gridengine.sh")
		u.resumesAfter(10, "qdel "+id, "qsub -o job.out -pe make 3 $SCRIPTS/jobs/gridengine.sh", qstat)
	})
	c.story(t, "nodes, the deadline and each node's own TMPDIR", func(t *testing.T, u *user) {
		u.write("tasks.txt", strings.Repeat(`echo "$TMP" >"tmp.$(uname -n)"; `+gatedTask, 10)+"maxtime=1h cmd=touch too-long\n")
		u.write("job.sh", "#!/bin/sh\nsalvo nodes --json >nodes.json\nexec salvo run tasks.txt\n")
		wait := u.start("login", "qsub -sync y -cwd -V -j y -o job.out -pe mpi 10 -l h_rt=600 job.sh")
		u.awaitStarted(10)
		u.release()
		equal(t, "exit status", wait(), 3)
		u.sh("test ! -e too-long")
		contains(t, u.nodes(u.read("nodes.json")), "n1:ready:4:4", "n2:ready:4:4", "n3:ready:2:2")
		for _, node := range []string{"n1", "n2", "n3"} {
			contains(t, u.read("tmp."+node), "/tmp/"+node+"/")
		}
		u.awaitSilence(qstat)
	})
	for _, launcher := range []string{"mpirun.openmpi --allow-run-as-root", "mpirun.mpich"} {
		c.story(t, launcher+" stays on its task's node and cores", func(_ *testing.T, u *user) {
			u.confinesRanks(launcher, "qsub -o job.out $SCRIPTS/jobs/gridengine.sh", qstat)
		})
	}
	c.story(t, "submit with awkward names", func(_ *testing.T, u *user) { u.submitsAwkwardNames("--nodes 3", qstat) })
	c.story(t, "worker jobs", func(_ *testing.T, u *user) { u.spansWorkerJobs(qstat) })
	c.story(t, "cancel while queued", func(_ *testing.T, u *user) { u.cancelsWhileQueued("-h", qstat) })
}
