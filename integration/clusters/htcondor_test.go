//go:build clusters

package clusters

import (
	"strings"
	"testing"
)

const condorQ = "condor_q -af ClusterId"

func TestHTCondor(t *testing.T) {
	c := up(t, "htcondor")
	c.story(t, "the ready file uses the slot, is removed, and resumes", func(t *testing.T, u *user) {
		u.gate(20, 12)
		// The pool's user may not be able to read the checkout.
		u.write("job.sub", strings.Replace(readShipped(t, "jobs/htcondor.sub"), "request_cpus = 4", "request_cpus = 3", 1))
		u.sh("condor_submit job.sub")
		u.awaitStarted(3)
		equal(t, "nodes", u.sh(`salvo nodes tasks.txt | awk '$1 == "pool" {print $3, $5}'`), "3 2.0G")
		u.resumesAfter(3, "condor_rm -all", "condor_submit job.sub", condorQ)
	})
	c.story(t, "the parallel universe", func(t *testing.T, u *user) {
		u.write("tasks.txt", strings.Repeat(`echo "threads=$OMP_NUM_THREADS$GOMAXPROCS"; `+gatedTask, 8))
		u.sh("salvo submit tasks.txt --nodes 2 --cores-per-node 2")
		u.awaitStarted(4)
		u.release()
		u.awaitSilence(condorQ)
		u.succeeded(8)
		equal(t, "most at once", u.peaks(), "map[pool:4]")
		equal(t, "output", u.sh("salvo output tasks.txt | uniq"), "threads=1")
	})
	c.story(t, "a pool that forbids getenv", func(t *testing.T, u *user) {
		u.write("tasks.txt", "true\n")
		id := u.sh("_CONDOR_SUBMIT_ALLOW_GETENV=false MARK=1 salvo submit tasks.txt --scheduler-arg 'hold = true'")
		env := u.sh("condor_q -af Environment " + id)
		contains(t, env, "PATH=")
		equal(t, "MARK travelled", strings.Contains(env, "MARK="), false)
		contains(t, u.read(u.job+"/batch.sub"), "request_memory")
		u.sh("salvo cancel tasks.txt")
		u.awaitSilence(condorQ)
	})
	c.story(t, "submit with awkward names", func(_ *testing.T, u *user) { u.submitsAwkwardNames("", condorQ) })
	c.story(t, "worker jobs", func(_ *testing.T, u *user) { u.spansWorkerJobs(condorQ) })
	c.story(t, "cancel while queued", func(_ *testing.T, u *user) { u.cancelsWhileQueued("hold = true", condorQ) })
	c.story(t, "resubmit requeues", func(t *testing.T, u *user) {
		u.write("tasks.txt", "true\n[ $SALVO_ATTEMPT -gt 1 ] || sleep 600\n")
		u.sh("salvo submit tasks.txt --time 25s --grace 1s --resubmit 1")
		u.awaitSilence(condorQ)
		u.succeeded(2)
		contains(t, u.read(u.job+"/batch.log"), "round 2 of at most 2")
	})
}
