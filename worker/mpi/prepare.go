package mpi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salvo/internal/cluster/scheduler"
	"salvo/schema"
)

// The variables that the helpers read.
const (
	rshName      = "SALVO_RSH"
	hostFileName = "SALVO_HOSTFILE"
	launcherName = "SALVO_MPIRUN"
	jobName      = "SLURM_SALVO_MPI_JOB" // the Slurm job of the first worker
)

// Prepare returns the line to run for a task whose ranks are placed so, and its variables. env
// is what the task's environment would be without them.
func (f *Folder) Prepare(task *schema.Task, parts []schema.Part, env scheduler.Environ, view *scheduler.View) (line string, variables []string, err error) {
	write := func(name, text string) string {
		path := filepath.Join(f.path, name)
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	var perRank, slots strings.Builder
	for _, part := range parts {
		perRank.WriteString(strings.Repeat(part.Host+"\n", part.Ranks))
		fmt.Fprintf(&slots, "%s slots=%d\n", part.Host, part.Ranks) // Open MPI takes a host that is listed once for all its cores
	}
	hostFile, slotFile, rsh := write("hosts", perRank.String()), write("slots", slots.String()), filepath.Join(f.path, rshHelper)
	search := view.WithoutWrapper(env.Get("PATH"))
	variables = slices.Concat(f.Variables(task), view.Ranks(parts, task.Cores, hostFile, write), []string{
		hostFileName + "=" + hostFile, rshName + "=" + rsh,
		jobName + "=" + env.Get("SLURM_JOB_ID"),

		// MPICH would put the first host's variables, such as its GPUs, over those of the others.
		"HYDRA_ENV=none", "HYDRA_HOST_FILE=" + hostFile, "HYDRA_RMK=user", "HYDRA_LAUNCHER=rsh", "HYDRA_LAUNCHER_EXEC=" + rsh,

		// Open MPI up to 4, and then from 5. Its daemons stay in the foreground, where their workers
		// watch them, and the first starts them all.
		"OMPI_MCA_ras=^slurm,tm,lsf,gridengine,alps", "OMPI_MCA_orte_default_hostfile=" + slotFile,
		"OMPI_MCA_plm=rsh", "OMPI_MCA_plm_rsh_agent=" + rsh, "OMPI_MCA_plm_rsh_disable_qrsh=1", "OMPI_MCA_plm_rsh_no_tree_spawn=1",
		"OMPI_MCA_plm_rsh_num_concurrent=" + strconv.Itoa(len(parts)), "OMPI_MCA_orte_leave_session_attached=1",
		"PRTE_MCA_ras=^slurm,pbs,lsf,gridengine", "PRTE_MCA_prte_default_hostfile=" + slotFile,
		"PRTE_MCA_plm=ssh", "PRTE_MCA_plm_ssh_agent=" + rsh, "PRTE_MCA_plm_ssh_disable_qrsh=1", "PRTE_MCA_plm_ssh_no_tree_spawn=1",
		"PRTE_MCA_plm_ssh_num_concurrent=" + strconv.Itoa(len(parts)), "PRTE_MCA_prte_leave_session_attached=1",
	})
	if len(parts) == 1 && env.Get("OMPI_MCA_orte_tmpdir_base") == "" {
		variables = append(variables, "OMPI_MCA_orte_tmpdir_base="+f.path) // two mpiruns side by side race to make their usual folder
	}

	// Links work also where TMPDIR is mounted noexec.
	helpers := []string{startHelper, rshHelper}
	for _, name := range []string{"srun", "ssh"} {
		if _, found := (scheduler.Environ{"PATH=" + search}).Find(name); found {
			helpers = append(helpers, name)
		}
	}
	program, unknown := os.Executable()
	for _, name := range helpers {
		err = errors.Join(err, os.Symlink(program, filepath.Join(f.path, name)))
	}
	if search != "" {
		variables = append(variables, "PATH="+f.path+":"+search)
	}
	if err = errors.Join(unknown, err); err != nil {
		return "", nil, fmt.Errorf("prepare an MPI task: %w", err)
	}
	return withLauncher(task, filepath.Join(f.path, startHelper)), variables, nil
}
