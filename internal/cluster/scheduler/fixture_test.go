package scheduler

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// job is a batch job's surroundings. In variables, files and wanted values,
// "{dir}" is the folder of the files and "{here}" is this host.
type job struct {
	env      []string
	files    map[string]string
	commands map[string]string // shell scripts by name
}

// prints returns a command that prints text.
func prints(text string) string { return "printf %s " + ShellWords(text) }

// build writes the job's files and returns its environment, and what fills in its placeholders.
func (j job) build(t *testing.T) (Environ, *strings.Replacer) {
	t.Helper()
	dir := t.TempDir()
	fill := strings.NewReplacer("{dir}", dir, "{here}", hostname())
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(fill.Replace(text)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range j.files {
		write(name, text)
	}
	for name, script := range j.commands {
		write(name, "#!/bin/sh\n"+script+"\n")
	}
	env := Environ{"PATH=" + dir}
	for _, entry := range j.env {
		env = append(env, fill.Replace(entry))
	}
	return env, fill
}

func (j job) detect(t *testing.T) (*Allocation, *strings.Replacer) {
	t.Helper()
	env, fill := j.build(t)
	a, err := Detect(t.Context(), Options{Env: env})
	if err != nil {
		t.Fatal(err)
	}
	return a, fill
}

func slurmEnv(more ...string) []string {
	return append([]string{"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=n[1-3]", "SLURM_JOB_CPUS_PER_NODE=4(x2),2", "SLURMD_NODENAME=n1"}, more...)
}

var (
	torqueEnv     = []string{"PBS_JOBID=12.server", "PBS_NP=3", "PBS_NODEFILE={dir}/nodes", "PBS_GPUFILE={dir}/gpus"}
	pbsProEnv     = []string{"PBS_JOBID=12[3].server", "NCPUS=4", "PBS_NODEFILE={dir}/nodes"}
	gridEngineEnv = []string{"SGE_JOB_SPOOL_DIR={dir}", "JOB_ID=5", "SGE_TASK_ID=undefined", "NSLOTS=1", "QUEUE=all.q"}
	htCondorEnv   = []string{"_CONDOR_JOB_AD={dir}/job.ad", "_CONDOR_MACHINE_AD={dir}/machine.ad"}
)

const gibibyte = 1 << 30
