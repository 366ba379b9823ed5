package submit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"salvo/internal/cluster/scheduler"
	"salvo/schema"
)

// standIns makes commands from shell scripts, in which $n counts the calls so
// far. calls returns those made since it was last called.
func standIns(t *testing.T, scripts map[string]string) (env []string, calls func() []string) {
	t.Helper()
	bin := t.TempDir()
	log := writeFile(t, filepath.Join(bin, "calls"), "")
	for name, script := range scripts {
		writeFile(t, filepath.Join(bin, name),
			"#!/bin/sh\nPATH=/usr/bin:/bin\necho \""+name+" $*\" >>"+log+"\nn=$(grep -c '^"+name+" ' "+log+")\n"+script+"\n")
	}
	seen := 0
	return []string{"PATH=" + bin}, func() []string {
		all := strings.Split(readFile(t, log), "\n")
		fresh := all[seen : len(all)-1]
		seen = len(all) - 1
		return fresh
	}
}

func TestSubmitListAndCancelOnStandIns(t *testing.T) {
	for name, test := range map[string]struct {
		scripts           map[string]string
		submits, removals []string
	}{
		scheduler.Torque: {
			scripts: map[string]string{
				"qsub": `[ $n = 1 ] && echo 1.server.example || echo '2[].server.example'`,
				"qstat": `echo 'Job ID  Username Queue Jobname SessID NDS TSK Memory Time S Time
1.server.exa me batch salvo 99 1 1 -- 02:00 R 00:01
2[].server.e me batch salvo -- 1 1 -- 02:00 Q --
12.server.ex me batch other -- 1 1 -- 02:00 R --'`,
				"qdel": "",
			},
			submits:  []string{"qsub -o D/scheduler.log D/batch.sh", "qsub -o /dev/null -W depend=after:1.server.example D/workers.sh"},
			removals: []string{"qdel 2[].server.example", "qdel 1.server.example"},
		},
		scheduler.PBSPro: {
			scripts: map[string]string{
				"qsub": `[ $n = 1 ] && echo 1.pbs || echo '2[].pbs'`,
				"qstat": `echo 'pbs:
Job ID Username Queue Jobname SessID NDS TSK Memory Time S Time
1.pbs me workq salvo 99 1 1 -- 02:00 R 00:01
2[].pbs me workq salvo-wor* -- 1 1 -- 02:00 Q --'`,
				"qdel": "",
			},
			submits:  []string{"qsub -o D/scheduler.log D/batch.sh", "qsub -o /dev/null -W depend=after:1.pbs D/workers.sh"},
			removals: []string{"qdel 2[].pbs", "qdel 1.pbs"},
		},
		scheduler.LSF: {
			scripts: map[string]string{
				"bsub":  `grep -q '^#BSUB -J' && echo "Job <$n> is submitted to queue <normal>."`,
				"bjobs": `printf '1 RUN\n2 DONE\n2 PEND\n2 PSUSP\n'`,
				"bkill": "",
			},
			submits:  []string{"bsub -o D/batch.log", "bsub -o D/workers.log -w started(1)"},
			removals: []string{"bkill 2", "bkill 1"},
		},
		scheduler.Slurm: {
			scripts: map[string]string{
				"sbatch":  `echo "$n;other"`,
				"squeue":  `[ $1 = --clusters=other ] && printf 'CLUSTER: other\n1 R None\n2 PD Priority\n'`,
				"scancel": "",
			},
			submits:  []string{"sbatch --parsable --output=D/batch.log D/batch.sh", "sbatch --parsable --output=D/workers.log --dependency=after:1 D/workers.sh"},
			removals: []string{"scancel --clusters=other 2", "scancel --clusters=other 1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			env, calls := standIns(t, test.scripts)
			plan := smallPlan(name, t.TempDir())
			plan.Workers = 3
			if _, err := plan.Submit(t.Context(), env); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(strings.Join(test.submits, "\n"), strings.ReplaceAll(strings.Join(calls(), "\n"), plan.Dir, "D")); diff != "" {
				t.Error(diff)
			}
			jobs, err := Queued(t.Context(), plan.Dir, env)
			if err != nil || len(jobs) != 2 || jobs[0].State != Running || jobs[1].State != Waiting || jobs[1].Role != Workers {
				t.Errorf("queued: %+v, %v", jobs, err)
			}
			if _, err := Cancel(t.Context(), plan.Dir, env); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.removals, calls()[2:]); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestASubmissionAwaitsALaterRun(t *testing.T) {
	env, _ := standIns(t, map[string]string{"sbatch": "echo $n"})
	before := schema.Run{Started: time.Now()}
	plan := smallPlan(scheduler.Slurm, t.TempDir())
	plan.Follows = before.Started
	if SubmittedSince(plan.Dir, schema.Run{}) {
		t.Error("a job that was never submitted awaits a run")
	}
	if _, err := plan.Submit(t.Context(), env); err != nil {
		t.Fatal(err)
	}
	if !SubmittedSince(plan.Dir, before) || SubmittedSince(plan.Dir, schema.Run{Started: before.Started.Add(time.Second)}) {
		t.Error("only the run before the submission should leave it waiting")
	}
}

func TestJobThatWasNeverSubmittedCostsNothing(t *testing.T) {
	dir := t.TempDir()
	queued, err := Queued(t.Context(), dir, nil)
	cancelled, cancelErr := Cancel(t.Context(), dir, nil)
	if files, _ := os.ReadDir(dir); queued != nil || cancelled != nil || err != nil || cancelErr != nil || len(files) > 0 {
		t.Errorf("got %v, %v, %v, %v, files %v", queued, err, cancelled, cancelErr, files)
	}
}

func TestRefusedWorkersTakeTheMainJobAlong(t *testing.T) {
	env, calls := standIns(t, map[string]string{
		"sbatch": `[ $n = 1 ] && echo 1 || { echo 'sbatch: error: Invalid job array specification' >&2; exit 1; }`,
		"squeue": "echo 1 PD None", "scancel": "",
	})
	plan := smallPlan(scheduler.Slurm, t.TempDir())
	plan.Workers = 5000
	if _, err := plan.Submit(t.Context(), env); err == nil || !strings.Contains(err.Error(), "Invalid job array specification") {
		t.Errorf("got %v", err)
	}
	if made := calls(); made[len(made)-1] != "scancel 1" {
		t.Errorf("calls: %q", made)
	}
}

func TestRounds(t *testing.T) {
	timeUp := Round{Stopped: true, OutOfTime: true, Progress: true}
	for name, test := range map[string]struct {
		scheduler string
		cancel    bool
		rounds    []Round
		more      int // rounds after the first
		said      string
	}{
		"until the rounds are used": {rounds: []Round{timeUp, timeUp, timeUp}, more: 2, said: "all 3 rounds"},
		"until no progress":         {rounds: []Round{timeUp, {Stopped: true, OutOfTime: true}}, more: 1, said: "no task ended"},
		"until it finishes":         {rounds: []Round{timeUp, {Progress: true}}, more: 1, said: "round 2 of at most 3"},
		"at the warning signal":     {rounds: []Round{{Stopped: true, Warned: true, Progress: true}}, more: 1},
		"not at another signal":     {rounds: []Round{{Stopped: true, Progress: true}}},
		"not once cancelled":        {cancel: true, rounds: []Round{timeUp}},
		"HTCondor requeues": {
			scheduler: scheduler.HTCondor, more: 2, said: "all 3 rounds",
			rounds: []Round{timeUp, timeUp, timeUp},
		},
	} {
		t.Run(name, func(t *testing.T) {
			env, calls := standIns(t, map[string]string{"sbatch": "echo $n", "squeue": "", "condor_submit": "echo 1.0 - 1.0"})
			plan := smallPlan(scheduler.Slurm, t.TempDir())
			if plan.Resubmit = 2; test.scheduler != "" {
				plan.Scheduler = test.scheduler
			}
			if _, err := plan.Submit(t.Context(), env); err != nil {
				t.Fatal(err)
			}
			if test.cancel {
				if _, err := Cancel(t.Context(), plan.Dir, env); err != nil {
					t.Fatal(err)
				}
			}
			calls()
			var said strings.Builder
			more := 0
			for _, round := range test.rounds {
				round.Dir, round.Env, round.Say = plan.Dir, env, func(format string, args ...any) { fmt.Fprintf(&said, format, args...) }
				status, err := round.Close(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				if more += len(calls()); status == requeueStatus {
					more++
				}
			}
			if more != test.more || !strings.Contains(said.String(), test.said) {
				t.Errorf("%d more rounds; said %q", more, &said)
			}
		})
	}
}

func TestDiscover(t *testing.T) {
	for want, scripts := range map[string]map[string]string{
		scheduler.Slurm:      {"sbatch": "", "qsub": ""},
		scheduler.GridEngine: {"qsub": "", "qconf": ""},
		scheduler.Torque:     {"qsub": "echo Version: 6.1.3 >&2"},
		scheduler.PBSPro:     {"qsub": "echo pbs_version = 23.06.06"},
		scheduler.LSF:        {"bsub": ""},
		scheduler.HTCondor:   {"condor_submit": ""},
		"":                   {},
	} {
		env, _ := standIns(t, scripts)
		if got, err := Discover(t.Context(), env); got != want || (err != nil) != (want == "") {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestWholeNode(t *testing.T) {
	const cores = "a 64\nb 16\nc 16\nd 8"
	listing := func(format string) string { return "echo '" + cores + "' | xargs -L1 printf '" + format + "'" }
	for name, scripts := range map[string]map[string]string{
		scheduler.GridEngine: {"qstat": listing(`all.q@%s  BIP  0/1/%s  0.10  lx-amd64\n----\n`)},
		scheduler.Torque:     {"pbsnodes": listing(`%s\n     state = free\n     np = %s\n     ntype = cluster\n\n`)},
		scheduler.PBSPro:     {"pbsnodes": listing(`%s\n     pcpus = 99\n     resources_available.ncpus = %s\n\n`)},
		scheduler.LSF:        {"bhosts": listing(`%s  ok  -  %s  0  0\n`)},
	} {
		env, _ := standIns(t, scripts)
		for nodes, want := range map[int]int{1: 16, 3: 16, 4: 8, 5: 8} {
			if got := WholeNode(t.Context(), env, name, nodes); got != want {
				t.Errorf("%s, %d nodes: %d cores, want %d", name, nodes, got, want)
			}
		}
		if got := WholeNode(t.Context(), nil, name, 1); got != 1 {
			t.Errorf("%s with no answer: %d cores", name, got)
		}
	}
}
