package submit

import (
	"context"
	"regexp"
	"strings"
	"time"

	"salvo/internal/cluster/scheduler"
)

type lsf struct{}

func (lsf) prefix() string { return "#BSUB" }

func (lsf) describe(r request) []string {
	minutes := roundUp(r.Shape.Time, time.Minute)
	var l lines
	l.add(!r.role.isArray(), "-J %s", r.name)
	l.add(r.role.isArray(), `-J "%s[1-%d]"`, r.name, r.Workers)
	l.add(true, "-n %d", r.Shape.Nodes*r.Shape.Cores)
	l.add(true, `-R "span[ptile=%d]"`, r.Shape.Cores)
	l.add(r.Shape.Memory > 0, `-R "rusage[mem=%dMB/host]"`, roundUp(r.Shape.Memory, mebibyte))
	l.add(r.Shape.GPUs > 0, `-gpu "num=%d"`, r.Shape.GPUs)
	l.add(minutes > 0, "-W %d:%02d", minutes/60, minutes%60)
	l.add(r.Shape.Queue != "", "-q %s", r.Shape.Queue)
	l.add(r.Shape.Nodes > 1, `-env "all, LSB_DJOB_COMMFAIL_ACTION=KILL_TASKS"`) // the job outlives a failed node
	l.add(r.wantsWarning(), "-wa USR2")
	l.add(r.wantsWarning(), "-wt %d", roundUp(r.warning(), time.Minute))
	return l
}

var lsfID = regexp.MustCompile(`Job <(\d+)> is submitted`)

// submit passes the script on stdin, the only way in which bsub reads its directives.
func (lsf) submit(s submission) (scheduler.Command, *regexp.Regexp) {
	argv := []string{"bsub", "-o", s.schedulerLog(s.role.Log(s.dir))}
	if s.after != "" {
		argv = append(argv, "-w", "started("+s.after+")")
	}
	return scheduler.Command{Argv: argv, Stdin: s.script()}, lsfID
}

func (lsf) states(ctx context.Context, env scheduler.Environ, ids []string) (map[string]State, error) {
	answer, err := env.Run(ctx, scheduler.Command{Argv: []string{"bjobs", "-noheader", "-o", "jobid stat"}})
	if err != nil && strings.Contains(err.Error(), "No unfinished job found") {
		err = nil // some versions give an empty list the status of a failure
	}
	return readStates(answer, ids, func(words []string) State {
		switch state := words[1]; {
		case state == "RUN":
			return Running
		case strings.HasSuffix(state, "SUSP"):
			return Held
		case state == "DONE" || state == "EXIT":
			return gone
		}
		return Waiting
	}), err
}

func (lsf) remove(id string) []string { return []string{"bkill", id} }
