package submit

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/check"
)

func TestRequestFitsTheCluster(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	const pbsNodes = `printf '%s\n     resources_available.mem = %s\n     resources_available.ncpus = %s\n\n' a 65536000kb 16 b 16000mb 16 c 0kb 0`
	type commands = map[string]string
	for name, test := range map[string]struct {
		scheduler string
		asked     Options
		commands  commands
		has, not  string // in the files, or in what is said
	}{
		"Slurm 24.11":            {scheduler: scheduler.Slurm, commands: commands{"sbatch": "echo slurm 24.11.1"}, has: "--oom-kill-step=0\n"},
		"Slurm 24.05":            {scheduler: scheduler.Slurm, commands: commands{"sbatch": "echo slurm-wlm 24.05.8"}, has: "--exclusive\n#SBATCH --mem=0\n", not: "oom"},
		"part of a node":         {scheduler: scheduler.Slurm, asked: Options{Shape: Shape{Cores: 2}}, not: "--mem"},
		"memory in an argument":  {scheduler: scheduler.Slurm, asked: Options{Extra: []string{"--mem-per-cpu=1G"}}, not: "--mem=0"},
		"memory in a variable":   {scheduler: scheduler.Slurm, asked: Options{Env: []string{"SBATCH_MEM_PER_CPU=1G"}}, not: "--mem=0"},
		"Slurm's array limit":    {scheduler: scheduler.Slurm, asked: Options{Workers: 5000}, commands: commands{"scontrol": "echo MaxArraySize = 1001"}, has: "--array=1-1000\n"},
		"Slurm has no arrays":    {scheduler: scheduler.Slurm, asked: Options{Workers: 5}, commands: commands{"scontrol": "echo MaxArraySize = 0"}, has: "MaxArraySize", not: "--array"},
		"LSF's array limit":      {scheduler: scheduler.LSF, asked: Options{Workers: 5000}, commands: commands{"bparams": "echo MAX_JOB_ARRAY_SIZE = 1000"}, has: "[1-1000]"},
		"PBS Pro's memory":       {scheduler: scheduler.PBSPro, asked: Options{Shape: Shape{Cores: 4}}, commands: commands{"pbsnodes": pbsNodes}, has: ":mem=3600mb\n"},
		"PBS Pro 23":             {scheduler: scheduler.PBSPro, asked: Options{Shape: Shape{Nodes: 2}}, commands: commands{"qsub": "echo pbs_version = 23.06.06"}, has: "-W tolerate_node_failures=all\n"},
		"PBS Pro 14":             {scheduler: scheduler.PBSPro, asked: Options{Shape: Shape{Nodes: 2}}, commands: commands{"qsub": "echo pbs_version = 14.1.2"}, not: "tolerate"},
		"the user's umask":       {scheduler: scheduler.PBSPro, has: "\numask 0027\n"},
		"HTCondor's memory":      {scheduler: scheduler.HTCondor, commands: commands{"condor_status": "echo 8000 4.0; echo 64000 8"}, has: "request_memory = 1800M\n"},
		"a pool with no slots":   {scheduler: scheduler.HTCondor, has: "request_memory = 1024M\n"},
		"a pool without getenv":  {scheduler: scheduler.HTCondor, commands: commands{"condor_config_val": "echo False"}, has: "getenv = PATH, ", not: "getenv = true\n"},
		"memory in a submit key": {scheduler: scheduler.HTCondor, asked: Options{Extra: []string{"RequestMemory = 9"}}, not: "request_memory"},
	} {
		t.Run(name, func(t *testing.T) {
			var got strings.Builder
			env, _ := standIns(t, test.commands)
			asked := test.asked
			asked.Scheduler, asked.Site, asked.Env = test.scheduler, "none", append(env, asked.Env...)
			asked.Say = func(format string, args ...any) { fmt.Fprintf(&got, format, args...) }
			planner, err := NewPlanner(t.Context(), asked)
			if err != nil {
				t.Fatal(err)
			}
			plan, err := planner.Fit(t.Context(), check.Report{})
			if err != nil {
				t.Fatal(err)
			}
			files, err := plan.Files()
			if err != nil {
				t.Fatal(err)
			}
			for _, file := range files {
				got.WriteString(file.Text)
			}
			if text := got.String(); !strings.Contains(text, test.has) || test.not != "" && strings.Contains(text, test.not) {
				t.Errorf("want %q and no %q in:\n%s", test.has, test.not, text)
			}
		})
	}
}

func TestDirectivesWinOverSbatchVariables(t *testing.T) {
	env, _ := standIns(t, map[string]string{"sbatch": "env | grep ^SBATCH_ | sort >seen; echo 1"})
	plan := smallPlan(scheduler.Slurm, t.TempDir())
	plan.Shape.Memory, plan.Shape.Queue, plan.Extra = 1<<30, "long", []string{"-Aphysics --qos low"}
	for name := range strings.FieldsSeq("PARTITION MEM_PER_CPU ACCOUNT QOS EXPORT WAIT ARRAY_INX TIMELIMIT RESERVATION") {
		env = append(env, "SBATCH_"+name+"=1")
	}
	if _, err := plan.Submit(t.Context(), env); err != nil {
		t.Fatal(err)
	}
	if got := readFile(t, filepath.Join(plan.Folder, "seen")); got != "SBATCH_RESERVATION=1\nSBATCH_TIMELIMIT=1\n" {
		t.Errorf("sbatch saw %q", got)
	}
}

func TestWrapperThatLeavesAChildBehind(t *testing.T) {
	env, _ := standIns(t, map[string]string{"sbatch": "echo 7; while echo >&2; do sleep 0.1; done &"})
	jobs, err := smallPlan(scheduler.Slurm, t.TempDir()).Submit(t.Context(), env)
	if err != nil || jobs[0].ID != "7" {
		t.Errorf("got %v, %v", jobs, err)
	}
}
