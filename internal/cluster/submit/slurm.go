package submit

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"salvo/internal/cluster/scheduler"
)

type slurm struct{}

func (slurm) prefix() string { return "#SBATCH" }

func (slurm) describe(r request) []string {
	var l lines
	l.add(true, "--job-name=%s", r.name)
	l.add(r.role.isArray(), "--array=1-%d", r.Workers)
	l.add(true, "--nodes=%d", r.Shape.Nodes)
	l.add(r.Shape.Cores == 0, "--exclusive")
	l.add(r.AllMemory, "--mem=0")
	l.add(r.Shape.Cores > 0, "--ntasks-per-node=%d", r.Shape.Cores)
	l.add(r.Shape.Memory > 0, "--mem=%dM", roundUp(r.Shape.Memory, mebibyte))
	l.add(r.Shape.GPUs > 0, "--gres=gpu:%d", r.Shape.GPUs)
	l.add(r.Shape.Time > 0, "--time=%s", clock(r.Shape.Time))
	l.add(r.Shape.Queue != "", "--partition=%s", r.Shape.Queue)
	l.add(r.wantsWarning(), "--signal=B:USR2@%d", roundUp(r.warning(), time.Second))
	l.add(r.Shape.Nodes > 1, "--no-kill")
	l.add(r.role == Pooled, "--no-requeue") // the pool replaces it, if its budget allows
	l.add(r.canOptOut, "--oom-kill-step=0")
	l.add(true, "--export=ALL")
	l.add(true, "--open-mode=append")
	return l
}

// slurmStuck matches the reasons for which a job waits until somebody acts. Slurm accepts a job that
// no node of its partition could run, unless the site sets EnforcePartLimits.
var slurmStuck = regexp.MustCompile(`^(JobHeld|BadConstraints|Partition(Config|NodeLimit|TimeLimit)|(QOS|Assoc)Max\w*Per(Job|Node))`)

// slurmID is followed by a cluster's name where the job was sent to another.
var slurmID = regexp.MustCompile(`(?m)^(\d+(?:;\S+)?)$`)

func (slurm) submit(s submission) (scheduler.Command, *regexp.Regexp) {
	argv := []string{"sbatch", "--parsable", "--output=" + s.schedulerLog(s.role.Log(s.dir))}
	if s.after != "" {
		number, _, _ := strings.Cut(s.after, ";")
		argv = append(argv, "--dependency=after:"+number)
	}
	return scheduler.Command{Argv: append(argv, s.script())}, slurmID
}

// onCluster returns a command with the option that points it at id's cluster, and id's number.
func onCluster(command, id string) ([]string, string) {
	if number, cluster, remote := strings.Cut(id, ";"); remote {
		return []string{command, "--clusters=" + cluster}, number
	}
	return []string{command}, id
}

func (slurm) states(ctx context.Context, env scheduler.Environ, ids []string) (map[string]State, error) {
	// Asked by user, since an id that has left the queue is an error like any other.
	argv, _ := onCluster("squeue", ids[0])
	argv = append(argv, "--noheader", "--all", "--user="+strconv.Itoa(os.Getuid()), "--format=%F %t %r")
	answer, err := env.Run(ctx, scheduler.Command{Argv: argv})
	return readStates(answer, ids, func(words []string) State {
		switch state := words[1]; {
		case state == "R":
			return Running
		case state == "CG":
			return Ending
		case state == "S" || state == "ST" || len(words) > 2 && slurmStuck.MatchString(words[2]):
			return Held
		}
		return Waiting
	}), err
}

func (slurm) remove(id string) []string {
	argv, number := onCluster("scancel", id)
	return append(argv, number)
}
