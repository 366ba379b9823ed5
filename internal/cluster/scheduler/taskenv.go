package scheduler

import (
	"slices"
	"strings"
)

var (
	gpuVariables = names{
		"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
		"NVIDIA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK",
	}

	// firstNodeOnly is what a launcher would copy to nodes where it is false.
	firstNodeOnly = append(names{"HOSTNAME", "HOST"}, gpuVariables...)

	// nodeLocal is what a task takes from its worker, or goes without.
	nodeLocal = append(names{
		"TMPDIR", "TMP", "TEMP", "KRB5CCNAME", "XDG_RUNTIME_DIR", "XDG_SESSION_*", "DBUS_SESSION_BUS_ADDRESS",
		"SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY",
		"SLURMD_NODENAME", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_TOPOLOGY_ADDR*", "SLURM_TMPDIR",
		"SGE_JOB_SPOOL_DIR", "SGE_HGR_*", "SGE_BINDING",
		"PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM", "PBS_MOMPORT", "PBS_JOBFS",
		"_CONDOR_*", "_CHIRP_*",
	}, firstNodeOnly...)

	// slotOwned is what HTCondor may point into a slot's scratch folder. A user
	// may equally point it at a shared one, so a node without it takes the job's.
	slotOwned = names{"X509_USER_PROXY", "BEARER_TOKEN_FILE", "APPTAINER_CACHEDIR", "SINGULARITY_CACHEDIR"}

	// batchVariables describe a batch job.
	batchVariables = names{
		"SLURM_*", "SLURMD_*", "SRUN_*", "PBS_*", "NCPUS", "LSB_*", "LS_JOBPID", "BATCH_SYSTEM",
		"SGE_*", "JOB_ID", "JOB_NAME", "JOB_SCRIPT", "NSLOTS", "NHOSTS", "NQUEUES", "PE", "PE_HOSTFILE", "QUEUE", "RESTARTED",
	}

	// clientSettings are those of batchVariables that tell commands where their cluster is.
	clientSettings = names{
		"SLURM_CONF*", "SLURM_CLUSTERS", "SLURM_JWT", "SGE_ROOT", "SGE_CELL", "SGE_CLUSTER_NAME", "SGE_QMASTER_PORT",
		"SGE_EXECD_PORT", "SGE_BINARY_PATH", "PBS_CONF_FILE", "PBS_DEFAULT", "PBS_SERVER", "PBS_EXEC", "PBS_HOME", "LSB_DEFAULT*",
	}

	// queueFilters are a user's default options, which could hide jobs from a listing.
	queueFilters = names{"SQUEUE_*", "SCANCEL_*"}

	// stepVariables make an srun or mpirun take itself for part of a Slurm step.
	stepVariables = names{
		"SLURM_STEP_*", "SLURM_STEPID", "SLURM_SRUN_COMM_*", "SLURM_LAUNCH_NODE_IPADDR", "SLURM_PTY_*",
		"SLURM_CPU_BIND*", "SLURM_MEM_BIND*", "SLURM_DISTRIBUTION", "PMI_*", "PMIX_*",
	}

	// threadCounts are what HTCondor sets to the cores of the whole slot.
	threadCounts = names{
		"CUBACORES", "GOMAXPROCS", "JULIA_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
		"OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "PYTHON_CPU_COUNT",
		"ROOT_MAX_THREADS", "TF_LOOP_PARALLEL_ITERATIONS", "TF_NUM_THREADS",
	}
)

// TaskEnv returns the environment of tasks on this node, given the
// coordinator's and the worker's own. It is the coordinator's, except that:
//   - what describes a host, such as TMPDIR or KRB5CCNAME, is the worker's;
//   - a worker in another batch job shows its tasks that job;
//   - nothing tells of a Slurm step, so that a task may start its own;
//   - thread counts that a scheduler set for the whole grant are gone.
func TaskEnv(job, node []string) []string {
	fromJob, fromNode := outsideStep(withoutThreadCounts(job)), outsideStep(node)
	own := slices.Clone(nodeLocal)
	if enclosing(fromNode).open != nil && !sameBatchJob(fromJob, fromNode) {
		own = append(own, batchVariables...)
	}
	if fromNode.Get("_CONDOR_JOB_AD") != "" {
		for _, name := range slotOwned {
			if fromNode.Get(name) != "" {
				own = append(own, name)
			}
		}
	}
	env := append(fromJob.without(own), fromNode.only(own)...)
	for _, name := range []string{"HOSTNAME", "HOST"} {
		if fromJob.Get(name) != "" && env.Get(name) == "" {
			env = append(env, name+"="+hostname())
		}
	}
	return env
}

// ClientEnv returns the environment for submitting, listing and removing batch
// jobs. A job submitted from inside another must not inherit that one's grant.
func ClientEnv(env []string) Environ {
	e := Environ(env).without(queueFilters)
	if enclosing(e).open == nil {
		return e
	}
	inherited := slices.Concat(batchVariables, firstNodeOnly, names{"_CONDOR_*", "_CHIRP_*"})
	return append(withoutThreadCounts(e).without(inherited), e.only(clientSettings)...)
}

// sameBatchJob reports whether a launcher of job's batch job started node.
func sameBatchJob(job, node Environ) bool {
	if id := node.Get("SLURM_JOB_ID"); id != "" { // each part of a heterogeneous job has an id
		return slices.ContainsFunc(job.only(names{"SLURM_JOB_ID*"}), func(entry string) bool {
			return strings.HasSuffix(entry, "="+id)
		})
	}
	return !slices.ContainsFunc([]string{"PBS_JOBID", "LSB_JOBID", "JOB_ID", "_CONDOR_JOB_AD"}, func(key string) bool {
		return job.Get(key) != node.Get(key)
	})
}

// outsideStep leaves the same variables alone in a batch script, where only the user sets them.
func outsideStep(env Environ) Environ {
	if env.Get("SLURM_STEP_ID") == "" {
		return env
	}
	return env.without(stepVariables)
}

// withoutThreadCounts keeps a count that differs from the scheduler's: the user set it.
func withoutThreadCounts(env Environ) Environ {
	var set names
	var granted string
	switch enclosing(env).name {
	case HTCondor:
		set, granted = threadCounts, env.Get("CUBACORES")
	case PBSPro:
		set, granted = names{"OMP_NUM_THREADS"}, env.Get("NCPUS")
	}
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return set.holds(entry) && strings.HasSuffix(entry, "="+granted)
	})
}
