package submit

import (
	"context"
	"regexp"
	"slices"
	"time"

	"salvo/internal/cluster/scheduler"
)

type htCondor struct{}

// basicVariables are those that a job takes along where the pool forbids taking all.
const basicVariables = "PATH, LD_LIBRARY_PATH, PYTHONPATH, HOME, USER, LOGNAME, LANG, TZ"

func (htCondor) prefix() string { return "" }

// describe names files relative to the job directory, where condor_submit runs.
func (htCondor) describe(r request) []string {
	seconds := roundUp(r.Shape.Time, time.Second)
	getenv := "true"
	if r.BasicEnv {
		getenv = basicVariables
	}
	var l lines
	l.add(true, "batch_name = %s", r.name)
	l.add(r.Shape.Nodes == 1, "universe = vanilla")
	l.add(r.Shape.Nodes > 1, "universe = parallel")
	l.add(r.Shape.Nodes > 1, "machine_count = %d", r.Shape.Nodes)
	l = append(l, "executable = /bin/bash", "arguments = "+r.role.file(".sh"), "transfer_executable = false",
		"should_transfer_files = NO", "getenv = "+getenv, "log = "+schedulerLogFile)
	l.add(true, "request_cpus = %d", r.Shape.Cores)
	l.add(r.Shape.Memory > 0, "request_memory = %dM", roundUp(r.Shape.Memory, mebibyte))
	l.add(r.Shape.GPUs > 0, "request_gpus = %d", r.Shape.GPUs)
	// HTCondor has no time limit of its own. The job reads this one, as some sites do.
	l.add(seconds > 0, "+MaxRuntime = %d", seconds)
	l.add(seconds > 0 && r.TimeAttribute != "", "+%s = %d", r.TimeAttribute, seconds)
	l = append(l, "kill_sig = SIGTERM", "want_graceful_removal = true")
	l.add(true, "job_max_vacate_time = %d", roundUp(r.warning(), time.Second))
	l.add(r.role == Main && r.Resubmit > 0, "on_exit_remove = ExitCode =!= %d", requeueStatus)
	l.add(r.role.isArray() && r.Workers > 10000, "max_materialize = 1000")
	l = slices.Concat(l, r.accounting(), r.Extra)
	l.add(!r.role.isArray(), "queue")
	l.add(r.role.isArray(), "queue %d", r.Workers)
	return l
}

var htCondorID = regexp.MustCompile(`(?m)^(\d+)\.\d+ - `)

func (htCondor) submit(s submission) (scheduler.Command, *regexp.Regexp) {
	return scheduler.Command{Argv: []string{"condor_submit", "-terse", s.role.file(".sub")}, Dir: s.dir}, htCondorID
}

func (htCondor) states(ctx context.Context, env scheduler.Environ, ids []string) (map[string]State, error) {
	argv := slices.Concat([]string{"condor_q"}, ids, []string{"-af", "ClusterId", "JobStatus"})
	answer, err := env.Run(ctx, scheduler.Command{Argv: argv})
	states := map[string]State{"1": Waiting, "2": Running, "3": Ending, "5": Held, "6": Running, "7": Held}
	return readStates(answer, ids, func(words []string) State { return states[words[1]] }), err
}

func (htCondor) remove(id string) []string { return []string{"condor_rm", id} }
