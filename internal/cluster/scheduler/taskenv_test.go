package scheduler

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sameEntries(t *testing.T, want string, got []string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(strings.FieldsSeq(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Error(diff)
	}
}

func TestTaskEnv(t *testing.T) {
	for name, test := range map[string]struct{ job, node, want string }{
		"on one machine nothing changes": {
			job: "A=1 TMPDIR=/t HOSTNAME=h OMP_NUM_THREADS=4", node: "A=1 TMPDIR=/t HOSTNAME=h OMP_NUM_THREADS=4",
			want: "A=1 TMPDIR=/t HOSTNAME=h OMP_NUM_THREADS=4",
		},
		"over ssh": {
			job:  "PATH=/mine BASH_FUNC_f%%=() TMPDIR=/login KRB5CCNAME=/k1 CUDA_VISIBLE_DEVICES=0 HOSTNAME=login",
			node: "PATH=/bin KRB5CCNAME=/k2 MAIL=/m",
			want: "PATH=/mine BASH_FUNC_f%%=() KRB5CCNAME=/k2 HOSTNAME=" + hostname(),
		},
		"the worker's step does not reach tasks": {
			job:  "SLURM_JOB_ID=7 SLURM_NTASKS=10 SLURM_CPUS_PER_TASK=2 SLURMD_NODENAME=n1 SLURM_CPU_BIND=none",
			node: "SLURM_JOB_ID=7 SLURM_NTASKS=2 SLURMD_NODENAME=n2 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=n[2-3] SLURM_CPU_BIND=quiet PMI_RANK=1",
			want: "SLURM_JOB_ID=7 SLURM_NTASKS=10 SLURM_CPUS_PER_TASK=2 SLURMD_NODENAME=n2 SLURM_CPU_BIND=none",
		},
		"nor does the coordinator's": {
			job: "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PTY_PORT=1 PMIX_RANK=0", node: "SLURM_JOB_ID=7", want: "SLURM_JOB_ID=7",
		},
		"another part of a heterogeneous job": {
			job: "SLURM_JOB_ID=7 SLURM_JOB_ID_HET_GROUP_1=8", node: "SLURM_JOB_ID=8 SLURM_NTASKS=1", want: "SLURM_JOB_ID=7 SLURM_JOB_ID_HET_GROUP_1=8",
		},
		"a worker in another batch job": {
			job: "A=1 SLURM_JOB_ID=7 SLURM_NTASKS=10", node: "A=2 SLURM_JOB_ID=17", want: "A=1 SLURM_JOB_ID=17",
		},
		"HTCondor's thread counts, but not the user's": {
			job:  "_CONDOR_JOB_AD=/1 CUBACORES=4 OMP_NUM_THREADS=4 GOMAXPROCS=4 MKL_NUM_THREADS=2 X509_USER_PROXY=/1/p BEARER_TOKEN_FILE=/afs/t",
			node: "_CONDOR_JOB_AD=/2 CUBACORES=1 OMP_NUM_THREADS=1 X509_USER_PROXY=/2/p",
			want: "_CONDOR_JOB_AD=/2 MKL_NUM_THREADS=2 X509_USER_PROXY=/2/p BEARER_TOKEN_FILE=/afs/t",
		},
		"PBS Pro's thread count": {job: "PBS_JOBID=1 NCPUS=8 OMP_NUM_THREADS=8", node: "PBS_JOBID=1", want: "PBS_JOBID=1 NCPUS=8"},
	} {
		t.Run(name, func(t *testing.T) {
			sameEntries(t, test.want, TaskEnv(strings.Fields(test.job), strings.Fields(test.node)))
		})
	}
}

func TestSrunIsNotShapedByTheJobsRequests(t *testing.T) {
	a, fill := job{env: slurmEnv(
		"A=1", "SLURM_CPUS_PER_TASK=2", "SLURM_TRES_PER_TASK=cpu:2", "SLURM_NTASKS_PER_GPU=1", "SLURM_MEM_PER_CPU=1",
		"SLURM_JOB_GPUS=0", "CUDA_VISIBLE_DEVICES=0", "HOSTNAME=n1",
	)}.detect(t)
	want := strings.Join(slurmEnv("A=1", "SLURM_JOB_GPUS=0", "SLURM_OOM_KILL_STEP=0", fill.Replace("PATH={dir}")), " ")
	sameEntries(t, want, a.Launches([]string{"/w"}, a.Nodes[2:])[0].Env)
}

func TestClientEnvLeavesTheGrantBehind(t *testing.T) {
	inside := slurmEnv("A=1", "SLURM_CONF=/c", "SBATCH_ACCOUNT=x", "SQUEUE_STATES=R", "CUDA_VISIBLE_DEVICES=0")
	sameEntries(t, "A=1 SLURM_CONF=/c SBATCH_ACCOUNT=x", ClientEnv(inside))
	sameEntries(t, "SLURM_HINT=nomultithread", ClientEnv([]string{"SLURM_HINT=nomultithread"}))
}
