//go:build clusters

package clusters

import (
	"strings"
	"testing"
)

// submitPool has the pool decide each half second.
const submitPool = "salvo submit tasks.txt --cores-per-node 1 --time 1h --workers auto --idle-exit 1s "

func (u *user) awaitSaid(words string) {
	u.t.Helper()
	u.await("batch.log to say "+words, func() bool { return strings.Contains(u.read(u.job+"/batch.log"), words) })
}

// keepsAPool has a pool grow to its most, replace a worker job that remove ends, and leave nothing behind.
func (u *user) keepsAPool(remove, queue string) {
	u.t.Helper()
	u.gate(0, 12)
	u.sh(submitPool + "--max-workers 2 --budget 10")
	u.awaitStarted(3)
	contains(u.t, u.sh("salvo status tasks.txt"), "of at most 2 worker jobs", "of 10 core-hours")
	u.sh(remove + ` $(sed -n 's/.*submitted worker job \([0-9]*\).*/\1/p' "$JOB/batch.log" | head -1)`)
	u.awaitStarted(4)
	u.release()
	u.awaitSilence(queue)
	u.succeeded(12)
	contains(u.t, u.sh("salvo status tasks.txt"), "1 round, 4 batch jobs")
}

func TestGridEnginePool(t *testing.T) {
	up(t, "gridengine").story(t, "grows, and replaces a worker job", func(_ *testing.T, u *user) { u.keepsAPool("qdel", qstat) })
}

func TestHTCondorPool(t *testing.T) {
	up(t, "htcondor").story(t, "grows, and replaces a worker job", func(_ *testing.T, u *user) { u.keepsAPool("condor_rm", condorQ) })
}

func TestSlurmPool(t *testing.T) {
	c := up(t, "slurm")
	c.story(t, "sizes its workers, and backs off from one that can never start", func(t *testing.T, u *user) {
		u.write("tasks.txt", "gpus=2 cmd=echo $CUDA_VISIBLE_DEVICES\ncores=3 memory=3G cmd=echo $SALVO_CORES\nmpi-ranks=6 cmd=mpirun.mpich true\ncores=64 cmd=true\n")
		u.sh(submitPool + "--max-workers 4")
		u.awaitSaid("the next try is in")
		u.await("three tasks", func() bool { return u.count("success") == 3 })
		equal(t, "output", u.sh("salvo output tasks.txt"), "0,1\n3")
		contains(t, u.read(u.job+"/batch.log"), "1 core, 2 GPUs", "3 cores, 3.0G", "can never start it")
		u.sh("salvo cancel tasks.txt")
		u.awaitSilence(squeue)
	})
	c.story(t, "ordinary tasks keep no worker job that has GPUs or much memory", func(_ *testing.T, u *user) {
		u.write("tasks.txt", "gpus=1 cmd=true\nmemory=3G cmd=true\n"+strings.Repeat("sleep 0.5\n", 2000))
		u.sh(submitPool + "--max-workers 2")
		u.await("two ordinary worker jobs", func() bool {
			return u.sh("salvo tasks tasks.txt --id 1-2 --status success --commands") != "" && u.sh(squeue+" -t R -n salvo-workers -o %m,%b | xargs") == "500M,N/A 500M,N/A"
		})
		u.sh("salvo cancel tasks.txt")
		u.awaitSilence(squeue)
	})
	c.story(t, "gives idle nodes back, but not while a task is blocked", func(t *testing.T, u *user) {
		u.write("tasks.txt", "name=a cmd=until [ -e first ]; do sleep 0.2; done\ndepends-on=a cmd="+gatedTask)
		id := u.sh("salvo submit tasks.txt --nodes 3 --time 1h --release-idle 0.1s")
		u.await("three workers", func() bool { return strings.Count(u.sh("salvo status tasks.txt --json"), `"state":"active"`) == 3 })
		u.sh("sleep 1.5") // three looks for spare nodes
		equal(t, "nodes", u.sh(squeue+" -o %D -j "+id), "3")
		u.write("first", "")
		u.awaitStarted(1)
		u.awaitSaid("back to the scheduler")
		if nodes := u.sh(squeue + " -o %D -j " + id); nodes != "1" && nodes != "2" {
			t.Errorf("the job has %s nodes", nodes)
		}
		u.release()
		u.awaitSilence(squeue)
		u.succeeded(2)
		equal(t, "rows", len(u.rows()), 2)
		u.sh("test ! -e slurm_job_" + id + "_resize.sh")
	})
}

func TestSlurmPoolPreemption(t *testing.T) {
	up(t, "slurm").story(t, "of the main job and of a worker job", func(t *testing.T, u *user) {
		// Each batch job has a node to itself.
		u.sh("scontrol update PartitionName=main GraceTime=0")
		// Only tasks of one size start in their order, and the first must end for the round to be followed by another.
		u.write("tasks.txt", "cores=2 true\n"+strings.Repeat("cores=2 cmd="+gatedTask, 12))
		main := u.sh("salvo submit tasks.txt --cores-per-node 2 --scheduler-arg=--exclusive --time 1h --workers auto --idle-exit 1s --max-workers 1 --resubmit 1")
		u.awaitSaid("submitted worker job")
		nodeOf := func(name string) string { return u.sh(squeue + " -t R -o %N -n " + name) }
		serves := func(times int) {
			t.Helper()
			u.await("a worker job to join", func() bool { return strings.Count(u.read(u.job+"/workers.log"), "joining the job") >= times })
		}
		serves(1)
		u.await("a task to end", func() bool { return u.count("success") == 1 })
		worker := u.sh(squeue + " -o %A -n salvo-workers")

		u.sh("scancel --batch --signal USR2 " + main) // the warning of its time limit
		serves(2)
		main = u.sh(squeue + " -t R -o %A -n salvo-tasks.txt")
		u.sh("sbatch -p urgent --exclusive --wait --wrap true -w " + nodeOf("salvo-tasks.txt"))
		u.sh("scontrol update JobId=" + main + " StartTime=now || true") // it may have started already
		serves(3)
		equal(t, "the worker job after the main job was resubmitted and requeued", u.sh(squeue+" -o %A -n salvo-workers"), worker)

		u.sh("sbatch -p urgent --exclusive --wait --wrap true -w " + nodeOf("salvo-workers"))
		serves(4)
		contains(t, u.sh("salvo status tasks.txt"), "3 rounds")

		u.sh("salvo submit tasks.txt --add-workers 2") // one of them must stay queued
		serves(5)
		u.sh("scancel " + main)
		u.awaitSilence(squeue)
	})
}
