package cli

import (
	"strings"
	"testing"
)

func TestSubmitRefusesATimeThatSchedulersReadDifferently(t *testing.T) {
	for _, flag := range []string{"--time", "--walltime"} {
		exit, stdout, stderr := ask("submit", "--dry-run", "--scheduler=slurm", flag, "30", "--", "echo", ":::", "a")
		if exit != exitUsage || stdout != "" || !strings.Contains(stderr, flag) || !strings.Contains(stderr, "write 30m or 30s") {
			t.Errorf("%s 30: exit %d, stdout %q, stderr %q", flag, exit, stdout, stderr)
		}
	}
}

func TestSubmitNamesAnAccountInEachSchedulersWords(t *testing.T) {
	for scheduler, want := range map[string]string{
		"slurm": "#SBATCH --account=physics\n", "gridengine": "#$ -A physics\n", "torque": "#PBS -A physics\n", "pbspro": "#PBS -A physics\n",
		"lsf": "#BSUB -P physics\n", "htcondor": "accounting_group = physics\n",
	} {
		submit := func(flag string) (int, string, string) {
			return ask("submit", "--dry-run", "--site=none", "--cores-per-node=1", "--scheduler", scheduler, flag, "--", "echo", ":::", "a")
		}
		if exit, stdout, stderr := submit("--account=physics"); exit != 0 || !strings.Contains(stdout, want) {
			t.Errorf("%s: exit %d, stdout %q, stderr %q", scheduler, exit, stdout, stderr)
		}
		if exit, stdout, _ := submit("--qos=high"); (scheduler == "slurm" || scheduler == "torque") != (exit == 0 && strings.Contains(stdout, "qos=high\n")) {
			t.Errorf("%s with --qos: exit %d, stdout %q", scheduler, exit, stdout)
		}
		if exit, _, _ := submit("--account=a\n#SBATCH b"); exit != exitUsage {
			t.Errorf("%s took an account of two lines", scheduler)
		}
	}
}

func TestSubmitAnswersAFlagOfSbatch(t *testing.T) {
	for flag, want := range map[string]string{
		"--mem=4G": "did you mean --memory-per-node?", "-N2": "did you mean --nodes?", "-p": "did you mean --partition?",
		"--constraint": "--scheduler-arg=--constraint", "--nonsense": "see salvo submit --help",
	} {
		if exit, _, stderr := ask("submit", "tasks.txt", flag); exit != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, stderr %q", flag, exit, stderr)
		}
	}
}
