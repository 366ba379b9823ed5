package scheduler

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// View shows each task a batch job of one node and of the task's own cores, since MPI
// and many frameworks take all that the scheduler's variables describe. Any goroutine
// may use it.
type View struct {
	scheduler   string
	node        string
	cpusPerTask int    // of the Slurm job, or 0
	folder      string // holds the host files and the srun wrapper; "" if none could be made

	mu      sync.Mutex
	byCores map[int][]string
}

var (
	// rankVariables count the ranks of the whole job. PyTorch Lightning takes SLURM_NTASKS,
	// whatever its value, as proof that srun has started its ranks.
	rankVariables = names{"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_*", "SLURM_TRES_PER_TASK", "SLURM_HOSTFILE", "SRUN_CPUS_PER_TASK", "LSB_AFFINITY_HOSTFILE", "LSB_DJOB_RANKFILE"}

	// noBinding keeps Open MPI, up to 4 and from 5, from binding every task's ranks to the same first cores.
	noBinding = []string{"OMPI_MCA_hwloc_base_binding_policy=none", "PRTE_MCA_hwloc_default_binding_policy=none"}

	// noAllocation keeps Open MPI and MPICH from asking PBS or LSF themselves for the job's nodes.
	noAllocation = []string{"OMPI_MCA_ras=^tm,lsf", "PRTE_MCA_ras=^pbs,lsf", "HYDRA_LAUNCHER=fork"}
)

// srunWrapper puts a task's steps on its node, beside those of other tasks. srun has no
// variable for the node, and takes the last of an option given twice. A batch job that
// the task submits inherits PATH, and must get the plain srun.
const srunWrapper = `#!/bin/sh
[ "$SLURM_JOB_ID" = %[1]s ] || exec %[2]s "$@"
case " $* " in
*" --exclusive"*) exec %[2]s --nodelist=%[3]s "$@" ;;
esac
exec %[2]s --nodelist=%[3]s --overlap --cpu-bind="${SLURM_CPU_BIND:-none}" "$@"
`

// Confine returns what all tasks on a node keep of the environment that TaskEnv gave,
// and the View with the rest. own is the worker's environment. A setting that the user
// made for MPI stays.
func Confine(tasks, own Environ, node string) (Environ, *View) {
	v := &View{node: node, byCores: map[int][]string{}}
	tasks = tasks.withDefaults(noBinding)
	name := enclosing(tasks).name
	// A node that was reached over ssh, or a login node, is no part of the batch job.
	if name == "" || name == HTCondor || enclosing(own).open == nil || name == Slurm && own.Get("SLURMD_NODENAME") == "" {
		return tasks, v
	}
	v.scheduler, v.cpusPerTask = name, tasks.count("SLURM_CPUS_PER_TASK")
	for _, parent := range []string{own.Get("TMPDIR"), "/tmp"} { // --setup may have yet to make the first
		if folder, err := os.MkdirTemp(parent, "salvo-node-"); err == nil {
			v.folder = folder
			break
		}
	}
	tasks = tasks.without(rankVariables)
	if name != Slurm {
		return tasks.withDefaults(noAllocation), v
	}
	v.node = own.Get("SLURMD_NODENAME")
	// In a heterogeneous job, a step on another group's node needs options that only its user knows.
	if srun, found := tasks.Find("srun"); found && tasks.count("SLURM_HET_SIZE") < 2 {
		script := fmt.Sprintf(srunWrapper, ShellWords(tasks.Get("SLURM_JOB_ID")), ShellWords(srun), ShellWords(v.node))
		if v.write("srun", script, 0o700) != "" {
			tasks = append(tasks.without(names{"PATH"}), "PATH="+v.folder+":"+tasks.Get("PATH"))
		}
	}
	return tasks, v
}

func (e Environ) withDefaults(entries []string) Environ {
	e = slices.Clip(e)
	for _, entry := range entries {
		if key, _, _ := strings.Cut(entry, "="); e.Get(key) == "" {
			e = append(e, entry)
		}
	}
	return e
}

// Variables returns the KEY=value entries for a task of so many cores. The caller must not change them.
func (v *View) Variables(cores int) []string {
	if v == nil || v.scheduler == "" {
		return nil
	}
	v.mu.Lock()
	list, known := v.byCores[cores]
	v.mu.Unlock()
	if !known {
		list = v.describe(cores)
		v.mu.Lock()
		v.byCores[cores] = list
		v.mu.Unlock()
	}
	return list
}

func (v *View) describe(cores int) []string {
	count := strconv.Itoa(cores)
	hostFile := func(key, text string) []string {
		// The name is random, since two tasks may get here at once.
		if path := v.write("hosts."+rand.Text()[:8], text, 0o600); path != "" {
			return []string{key + "=" + path}
		}
		return nil
	}
	linePerCore := strings.Repeat(v.node+"\n", cores)
	switch v.scheduler {
	case Slurm:
		list := []string{
			"SLURM_JOB_NODELIST=" + v.node, "SLURM_NODELIST=" + v.node, "SLURM_JOB_NUM_NODES=1", "SLURM_NNODES=1",
			"SLURM_JOB_CPUS_PER_NODE=" + count, "SLURM_CPUS_ON_NODE=" + count, "SLURM_TASKS_PER_NODE=" + count,
		}
		if v.cpusPerTask > 0 {
			list = append(list, "SLURM_CPUS_PER_TASK="+strconv.Itoa(min(v.cpusPerTask, cores)))
		}
		return list
	case Torque:
		return append(hostFile("PBS_NODEFILE", linePerCore), "PBS_NP="+count, "PBS_NUM_NODES=1", "PBS_NUM_PPN="+count)
	case PBSPro:
		return append(hostFile("PBS_NODEFILE", linePerCore), "NCPUS="+count)
	case LSF:
		return append(hostFile("LSB_DJOB_HOSTFILE", linePerCore), "LSB_DJOB_NUMPROC="+count,
			"LSB_MCPU_HOSTS="+v.node+" "+count, "LSB_HOSTS="+strings.Join(strings.Fields(linePerCore), " "))
	}
	return append(hostFile("PE_HOSTFILE", fmt.Sprintf("%s %d salvo@%[1]s UNDEFINED\n", v.node, cores)), "NSLOTS="+count, "NHOSTS=1")
}

// write returns the path of a new file in the folder, or "" if it cannot be written.
func (v *View) write(name, text string, mode os.FileMode) string {
	if v.folder == "" {
		return ""
	}
	path := filepath.Join(v.folder, name)
	if os.WriteFile(path, []byte(text), mode) != nil {
		return ""
	}
	return path
}

// Close removes the View's files.
func (v *View) Close() {
	if v != nil && v.folder != "" {
		_ = os.RemoveAll(v.folder) // they are a few bytes in a temporary folder
	}
}
