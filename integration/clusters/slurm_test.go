//go:build clusters

package clusters

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"salvo/internal/cluster/scheduler"
)

const squeue = "squeue -h"

func TestSlurmAllocation(t *testing.T) {
	c := up(t, "slurm")
	c.story(t, "the ready script uses every core", func(_ *testing.T, u *user) {
		u.gate(0, 30)
		u.sh("sbatch $SCRIPTS/jobs/slurm.sh")
		u.usesEveryCore(squeue)
	})
	c.story(t, "a heterogeneous job", func(_ *testing.T, u *user) {
		u.gate(0, 30)
		u.write("job.sh", "#!/bin/sh\nexec salvo run tasks.txt\n")
		u.sh("sbatch -N2 -n4 -c2 -w 'n[1-2]' : -N1 -n2 job.sh")
		u.usesEveryCore(squeue)
	})
	c.story(t, "salloc on the login node, with no time limit", func(t *testing.T, u *user) {
		equal(t, "nodes", u.nodes(u.sh("salloc -N3 -n7 salvo nodes --json")), "n1:ready:4:4 n2:ready:2:2 n3:ready:1:1")
		u.gate(0, 30)
		wait := u.start("login", "salloc -N3 -n10 salvo run tasks.txt")
		u.usesEveryCore(squeue)
		equal(t, "exit status", wait(), 0)
		contains(t, u.read("run.log"), "time left")
	})
	c.story(t, "tasks have the script's surroundings and may call srun", func(t *testing.T, u *user) {
		// Each takes a whole node, and waits until the other has one too.
		u.write("tasks.txt", strings.Repeat(`cores=4 cmd=touch "on.$(uname -n)"; until [ -e on.n1 -a -e on.n2 ]; do sleep 0.2; done; `+
			`echo "$(greet) $PWD $HOSTNAME $SLURMD_NODENAME tasks=$SLURM_NTASKS step=$SLURM_STEP_ID $(srun -N1 -n1 -w n3 uname -n)" >"on.$(uname -n)"`+"\n", 2))
		u.write("job.sh", "#!/bin/bash\ngreet() { echo hello; }; export -f greet\nexec "+top+"/bin/salvo run tasks.txt\n")
		u.sh("sbatch --wait -N3 -n5 -c2 -t10 job.sh")
		for _, node := range []string{"n1", "n2"} {
			equal(t, node, u.read("on."+node), fmt.Sprintf("hello %s %s %[2]s tasks= step= n3\n", u.dir, node))
		}
	})
	for _, launcher := range []string{"mpirun.openmpi --allow-run-as-root", "mpirun.mpich", "srun -n2"} {
		c.story(t, launcher+" stays on its task's node and cores", func(_ *testing.T, u *user) {
			u.confinesRanks(launcher, "sbatch $SCRIPTS/jobs/slurm.sh", squeue)
		})
	}
	for _, s := range []struct{ request, devices, peaks string }{
		{"-N3 --exclusive", "n1:0 n1:1 n2:0 n2:1", "map[n1:2 n2:2]"},
		{"-N2 -n3 --gpus=3", "n1:0 n1:1 n2:0", "map[n1:2 n2:1]"},
		{"-N2 -n4 --gpus-per-task=1", "n1:0 n1:1 n2:0 n2:1", "map[n1:2 n2:2]"},
	} {
		c.story(t, "each GPU goes to one task with "+s.request, func(t *testing.T, u *user) {
			u.write("tasks.txt", strings.Repeat(`gpus=1 cmd=echo "$(uname -n):$CUDA_VISIBLE_DEVICES" >>devices; `+gatedTask, 6))
			u.sh("sbatch " + s.request + " --wrap 'exec salvo run tasks.txt'")
			u.awaitStarted(len(strings.Fields(s.devices)))
			equal(t, "devices", u.sh("sort devices | xargs"), s.devices)
			u.release()
			u.awaitSilence(squeue)
			u.succeeded(6)
			equal(t, "most at once", u.peaks(), s.peaks)
		})
	}
	c.story(t, "node lists expand as scontrol expands them", func(t *testing.T, u *user) {
		lists := append(randomNodeLists(100), "n[008-011]", "c[9-10]", "a,b[001,003]", "r[0-1]_n[0-1]")
		u.write("lists", strings.Join(lists, "\n")+"\n")
		answers := strings.Split(u.sh(`while read -r list; do /usr/bin/scontrol show hostnames "$list" | xargs; done <lists`), "\n")
		for i, list := range lists {
			a, err := scheduler.Detect(t.Context(), scheduler.Options{Env: []string{
				"SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=" + list, fmt.Sprintf("SLURM_JOB_CPUS_PER_NODE=1(x%d)", len(strings.Fields(answers[i]))),
			}})
			must(t, err)
			var names []string
			for _, node := range a.Nodes {
				names = append(names, node.Name)
			}
			equal(t, list, strings.Join(names, " "), answers[i])
		}
	})
}

// randomNodeLists returns the same lists every time, none with a name twice.
func randomNodeLists(n int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	bracket := func() string {
		var ranges []string
		width, next := random.IntN(4), random.IntN(100)
		for range 1 + random.IntN(3) {
			text, more := fmt.Sprintf("%0*d", width, next), random.IntN(4)
			if more > 0 {
				text += fmt.Sprintf("-%0*d", width, next+more)
			}
			ranges, next = append(ranges, text), next+more+1+random.IntN(5)
		}
		return "[" + strings.Join(ranges, ",") + "]"
	}
	lists := make([]string, n)
	for i := range lists {
		var patterns []string
		for _, prefix := range []string{"n", "gpu-", "r2c"}[:1+random.IntN(3)] {
			patterns = append(patterns, prefix+[]string{"7", bracket(), bracket() + "_x" + bracket()}[random.IntN(3)])
		}
		lists[i] = strings.Join(patterns, ",")
	}
	return lists
}

func TestSlurmStops(t *testing.T) {
	c := up(t, "slurm")
	c.story(t, "cancelled, then resubmitted on one node", func(_ *testing.T, u *user) {
		u.gate(20, 12)
		id := u.sh("sbatch --parsable $SCRIPTS/jobs/slurm.sh")
		u.resumesAfter(10, "scancel "+id, "sbatch -N1 $SCRIPTS/jobs/slurm.sh", squeue)
	})
	c.story(t, "a Nitro job, cancelled, then resumed by NITROJOBID", func(t *testing.T, u *user) {
		u.gate(20, 12)
		id := u.sh("NITRO_COORD_OPTIONS='--coord-threads 1' sbatch --parsable -t10 $SCRIPTS/nitro_job.sh")
		u.job = "nitro/" + id
		u.resumesAfter(9, "scancel "+id, "NITROJOBID="+id+" sbatch -N2 $SCRIPTS/nitro_job.sh", squeue)
		contains(t, u.read(u.job+"/job.log"), id)
	})
	c.story(t, "a Nitro worker job joins", func(_ *testing.T, u *user) {
		u.gate(0, 30)
		u.job = "nitro/fits"
		u.sh("export NITROJOBID=fits; sbatch -N2 -w 'n[2-3]' $SCRIPTS/worker_job.sh; sbatch -N1 $SCRIPTS/nitro_job.sh")
		u.usesEveryCore(squeue)
	})
	c.story(t, "a node is cut off", func(t *testing.T, u *user) {
		u.gate(0, 30)
		u.sh("sbatch $SCRIPTS/jobs/slurm.sh --worker-timeout 12s")
		u.awaitStarted(10)
		u.on("n3", "ip link set eth0 down")
		u.await("its tasks to be lost", func() bool { return u.count("lost") >= 2 })
		u.release()
		u.await("the others to finish the job", func() bool { return u.count("success") == 30 })
		u.on("n3", "ip link set eth0 up")
		u.awaitSilence(squeue)
		u.succeeded(30)
		for _, row := range u.rows() {
			equal(t, fmt.Sprint("task ", row["id"], " on ", row["host"], " is lost"), row["status"] == "lost", row["host"] == "n3")
		}
	})
}

// Slurm signals the workers' step and its tasks at once, and the batch script
// only when the grace time is over. It then requeues the job.
func TestSlurmPreemption(t *testing.T) {
	up(t, "slurm").story(t, "interrupts tasks", func(_ *testing.T, u *user) {
		u.gate(20, 12)
		u.sh("sbatch $SCRIPTS/jobs/slurm.sh")
		u.awaitStarted(10)
		u.sh("sbatch -p urgent -N3 --exclusive --wait --wrap 'touch go'")
		u.awaitSilence(squeue)
		u.succeeded(32)
		u.interrupted(10)
	})
}

// A minute is Slurm's shortest limit, so these run side by side.
func TestSlurmWalltime(t *testing.T) {
	c := up(t, "slurm")
	c.story(t, "stops before the limit with exit 3", func(t *testing.T, u *user) {
		t.Parallel()
		u.write("tasks.txt", "maxtime=1h cmd=touch too-long\n"+gatedTask)
		id := u.sh("sbatch --parsable -t1 --wrap 'exec salvo run tasks.txt'")
		u.awaitSilence(squeue + " -j " + id)
		contains(t, u.sh("scontrol show job "+id), "JobState=FAILED", "ExitCode=3:0")
		equal(t, "interrupted", u.count("interrupted"), 1)
		u.sh("test ! -e too-long")
	})
	c.story(t, "resubmit carries on", func(t *testing.T, u *user) {
		t.Parallel()
		// The second task outlasts the first round, and ends at once in the next.
		u.write("tasks.txt", "true\n[ $SALVO_ATTEMPT -gt 1 ] || sleep 600\n")
		u.sh("salvo submit tasks.txt --cores-per-node 1 --time 1m --resubmit 3")
		u.await("the job to finish", func() bool { return u.count("success") == 2 })
		u.awaitSilence(squeue + " -n salvo-tasks.txt")
		u.succeeded(2)
		equal(t, "batch jobs", strings.Count(u.read(u.job+"/batch.jobs"), `"main"`), 2)
	})
	c.story(t, "resubmit stops without progress", func(t *testing.T, u *user) {
		t.Parallel()
		u.job = "stuck"
		u.sh("echo sleep 600 | salvo submit --job-dir stuck --cores-per-node 1 --time 1m --resubmit 3")
		u.awaitSilence(squeue + " -n salvo-stuck")
		contains(t, u.read("stuck/batch.log"), "no task ended in this round")
	})
}

func TestSlurmSubmit(t *testing.T) {
	c := up(t, "slurm")
	c.story(t, "three whole nodes", func(_ *testing.T, u *user) {
		u.gate(0, 30)
		u.sh("salvo submit tasks.txt --nodes 3 --time 2h")
		u.usesEveryCore(squeue)
	})
	c.story(t, "awkward names", func(_ *testing.T, u *user) { u.submitsAwkwardNames("--nodes 2", squeue) })
	c.story(t, "worker jobs", func(_ *testing.T, u *user) { u.spansWorkerJobs(squeue) })
	c.story(t, "cancel while queued", func(_ *testing.T, u *user) { u.cancelsWhileQueued("--hold", squeue) })
	c.story(t, "scancel is not resubmitted, a warning is", func(t *testing.T, u *user) {
		u.gate(3, 2)
		id := u.sh("salvo submit tasks.txt --cores-per-node 1 --time 1h --resubmit 5 --workers 1")
		u.awaitStarted(2)
		worker := u.sh(squeue + " -o %A -n salvo-workers")
		u.sh("scancel --batch --signal USR2 " + id)
		u.awaitStarted(4)
		equal(t, "the worker jobs of the second round", u.sh(squeue+" -o %A -n salvo-workers"), worker)
		u.sh("scancel --name salvo-tasks.txt")
		u.awaitSilence(squeue)
		equal(t, "batch jobs", strings.Count(u.read(u.job+"/batch.jobs"), `"main"`), 2)
	})
	c.story(t, "flags win over variables, with all memory and no more workers than an array holds", func(t *testing.T, u *user) {
		u.write("tasks.txt", "true\n")
		id := u.sh("SBATCH_TIMELIMIT=5 SBATCH_PARTITION=urgent SBATCH_WAIT=1 salvo submit tasks.txt --time 2h --queue main --scheduler-arg=--hold --workers 5000")
		contains(t, u.sh("scontrol show job "+strings.Fields(id)[0]), "TimeLimit=02:00:00", "Partition=main", "MinMemoryNode=0")
		contains(t, u.sh(squeue+" -o %K"), "1-1000")
		u.sh("salvo cancel tasks.txt")
		u.awaitSilence(squeue)
	})
	c.story(t, "a refusal in Slurm's words", func(t *testing.T, u *user) {
		_, said, status := u.try("salvo submit --queue nowhere -- echo ::: a b")
		equal(t, "exit status", status, 2)
		contains(t, said, "invalid partition specified: nowhere")
	})
}
