package submit

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"

	"salvo/internal/cluster/scheduler"
)

// pbs is Torque, or PBS Pro. Neither can be asked for a warning signal.
type pbs struct{ pro bool }

func (pbs) prefix() string { return "#PBS" }

func (p pbs) describe(r request) []string {
	var l lines
	l.add(true, "-N %s", r.name)
	if p.pro {
		l.add(r.role.isArray() && r.Workers > 1, "-J 1-%d", r.Workers) // an array needs two
		chunk := fmt.Sprintf("%d:ncpus=%d:mpiprocs=%[2]d", r.Shape.Nodes, r.Shape.Cores)
		if r.Shape.Memory > 0 {
			chunk += fmt.Sprintf(":mem=%dmb", roundUp(r.Shape.Memory, mebibyte))
		}
		if r.Shape.GPUs > 0 {
			chunk += fmt.Sprintf(":ngpus=%d", r.Shape.GPUs)
		}
		l.add(true, "-l select=%s", chunk)
		l.add(r.Shape.Nodes > 1, "-l place=scatter")
		l.add(r.Shape.Nodes > 1 && r.canOptOut, "-W tolerate_node_failures=all")
		l.add(r.role.isArray(), "-r y") // required of an array
	} else {
		l.add(r.role.isArray(), "-t 1-%d", r.Workers)
		l.add(r.Shape.GPUs == 0, "-l nodes=%d:ppn=%d", r.Shape.Nodes, r.Shape.Cores)
		l.add(r.Shape.GPUs > 0, "-l nodes=%d:ppn=%d:gpus=%d", r.Shape.Nodes, r.Shape.Cores, r.Shape.GPUs)
		l.add(r.Shape.Memory > 0, "-l mem=%dmb", int64(r.Shape.Nodes)*roundUp(r.Shape.Memory, mebibyte))
		l.add(r.Shape.Nodes > 1, "-f") // the job outlives a failed node
	}
	l.add(r.Shape.Time > 0, "-l walltime=%s", clock(r.Shape.Time))
	l.add(r.Shape.Queue != "", "-q %s", r.Shape.Queue)
	return append(l, "-S /bin/bash", "-V", "-j oe")
}

var pbsID = regexp.MustCompile(`(?m)^(\d+(?:\[\])?(?:\.\S+)?)$`)

func (pbs) submit(s submission) (scheduler.Command, *regexp.Regexp) {
	// PBS replaces this file when a job ends, and makes one for each element of an array.
	output := s.schedulerLog(filepath.Join(s.dir, schedulerLogFile))
	if s.role != Main {
		output = os.DevNull
	}
	argv := []string{"qsub", "-o", output}
	if s.after != "" {
		argv = append(argv, "-W", "depend=after:"+s.after)
	}
	return scheduler.Command{Argv: append(argv, s.script())}, pbsID
}

func (pbs) states(ctx context.Context, env scheduler.Environ, ids []string) (map[string]State, error) {
	argv := []string{"qstat"}
	if me, err := user.Current(); err == nil {
		argv = append(argv, "-u", me.Username)
	}
	answer, err := env.Run(ctx, scheduler.Command{Argv: argv})
	return readStates(answer, ids, func(words []string) State {
		switch words[len(words)-2] { // with -u and without
		case "R", "B":
			return Running
		case "H", "S", "U":
			return Held
		case "E":
			return Ending
		case "C", "F", "X":
			return gone
		}
		return Waiting
	}), err
}

func (pbs) remove(id string) []string { return []string{"qdel", id} }
