package scheduler

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"salvo/schema"
)

// WithoutWrapper returns a task's PATH less the wrapper that keeps srun on this node.
func (v *View) WithoutWrapper(path string) string {
	if v == nil || v.folder == "" {
		return path
	}
	return strings.TrimPrefix(path, v.folder+":")
}

// Ranks returns the variables that show an MPI task a batch job of just its ranks, each of so
// many cores. They go after those of Variables. hostFile has a line for each rank, and write
// returns the path of a new file.
func (v *View) Ranks(parts []schema.Part, cores int, hostFile string, write func(name, text string) string) []string {
	if v == nil || v.scheduler == "" {
		return nil
	}
	each := func(separator string, text func(schema.Part) string) string {
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = text(part)
		}
		return strings.Join(texts, separator)
	}
	total := 0
	for _, part := range parts {
		total += part.Ranks
	}
	ranks, nodes := strconv.Itoa(total), strconv.Itoa(len(parts))
	switch v.scheduler {
	case Slurm:
		hosts := each(",", func(p schema.Part) string { return p.Host })
		list := []string{
			"SLURM_JOB_NODELIST=" + hosts, "SLURM_NODELIST=" + hosts, "SLURM_JOB_NUM_NODES=" + nodes, "SLURM_NNODES=" + nodes,
			"SLURM_NTASKS=" + ranks, "SLURM_NPROCS=" + ranks, "SLURM_CPUS_ON_NODE=" + strconv.Itoa(parts[0].Ranks*cores),
			"SLURM_TASKS_PER_NODE=" + each(",", func(p schema.Part) string { return strconv.Itoa(p.Ranks) }),
			"SLURM_JOB_CPUS_PER_NODE=" + each(",", func(p schema.Part) string { return strconv.Itoa(p.Ranks * cores) }),
			// These are options of srun, which hold also if it is called by its path. The worker has counted the cores.
			"SLURM_HOSTFILE=" + hostFile, "SLURM_OVERLAP=1", "SLURM_OVERCOMMIT=1",
		}
		if v.cpusPerTask > 0 {
			list = append(list, "SLURM_CPUS_PER_TASK="+strconv.Itoa(cores))
		}
		return list
	case Torque:
		return []string{"PBS_NODEFILE=" + hostFile, "PBS_NP=" + ranks, "PBS_NUM_NODES=" + nodes, "PBS_NUM_PPN=" + strconv.Itoa(parts[0].Ranks)}
	case PBSPro:
		return []string{"PBS_NODEFILE=" + hostFile}
	case LSF:
		return []string{
			"LSB_DJOB_HOSTFILE=" + hostFile, "LSB_DJOB_NUMPROC=" + ranks,
			"LSB_MCPU_HOSTS=" + each(" ", func(p schema.Part) string { return fmt.Sprint(p.Host, " ", p.Ranks) }),
			"LSB_HOSTS=" + listedHosts(each(" ", func(p schema.Part) string { return strings.Join(slices.Repeat([]string{p.Host}, p.Ranks), " ") })),
		}
	}
	slots := each("", func(p schema.Part) string { return fmt.Sprintf("%s %d salvo@%[1]s UNDEFINED\n", p.Host, p.Ranks) })
	return []string{"PE_HOSTFILE=" + write("pe_hostfile", slots), "NSLOTS=" + ranks, "NHOSTS=" + nodes}
}

// listedHosts drops a list that is too long for a variable, as LSF does.
func listedHosts(list string) string {
	if len(list) > 64<<10 {
		return ""
	}
	return list
}

var noMPIDefault = regexp.MustCompile(`(?m)^MpiDefault\s*= (none|\(null\))$`)

// LacksMPIPlugin reports whether srun, unless it is given --mpi, leaves the ranks of an MPI program apart.
func (e Environ) LacksMPIPlugin(ctx context.Context) bool {
	if e.Get("SLURM_MPI_TYPE") != "" {
		return false
	}
	config, _ := e.ask(ctx, "scontrol", "show", "config") // without an answer srun stays as it was typed
	return noMPIDefault.MatchString(config)
}
