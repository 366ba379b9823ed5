package mpi

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"salvo/schema"
	"salvo/worker/process"
)

// An MPI program that no launcher has started takes itself for the only rank, and says nothing.

// unlaunched is given to MPICH, and to Open MPI up to 4, as the address of their launcher. A real
// launcher overrides that, and without one MPI_Init fails and prints it.
const unlaunched = "this-MPI-program-was-not-started-by-its-own-mpirun"

var needsLauncher = []string{"PMI_PORT=" + unlaunched, "OMPI_MCA_ess_singleton_server=file:/" + unlaunched}

// lacksLauncher matches what it prints then. MPICH 5 names only the function that failed.
var lacksLauncher = regexp.MustCompile(unlaunched + "|MPIR_pmi_init")

// explain gives a reason to a failure in which an MPI program had no launcher.
func explain(outcome *process.Outcome) {
	if outcome.Exit == 0 || outcome.Ended != process.Exited {
		return
	}
	const searched = 64 << 10
	output := outcome.Output.Reader()
	if _, err := io.CopyN(io.Discard, output, outcome.Output.Stdout); err != nil {
		return
	}
	if stderr, _ := io.ReadAll(io.LimitReader(output, searched)); lacksLauncher.Match(stderr) {
		outcome.Reason = "an MPI program would have run as a single rank: put the mpirun of its own MPI library before it"
	}
}

var (
	rankVariable  = regexp.MustCompile("(^|\x00)(PMIX?_RANK|SLURM_STEP_ID|PALS_RANKID)=")
	loadedLibrary = regexp.MustCompile(`/libmpi(ch|_\w+)?\.so`)
)

// WatchForSingleRank covers the libraries that no variable can stop, such as Open MPI 5. It looks at
// the attempt's processes less and less often. The function that it returns ends that, explains a
// failure, and adds a remark to a success in which a process had loaded MPI and none was seen to be a rank.
func (f *Folder) WatchForSingleRank(task *schema.Task) (judge func(*process.Outcome)) {
	stop, verdict := make(chan struct{}), make(chan bool, 1)
	go func() {
		loaded, launched := false, task.Ranks == 1
		defer func() { verdict <- loaded && !launched }()
		for pause := 100 * time.Millisecond; !launched; pause = min(2*pause, time.Minute) {
			select {
			case <-stop:
				return
			case <-time.After(pause):
			}
			for pid, environ := range process.Environs() {
				if f.owns(environ) {
					maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
					loaded, launched = loaded || loadedLibrary.Match(maps), launched || rankVariable.Match(environ)
				}
			}
		}
	}()
	return func(outcome *process.Outcome) {
		explain(outcome)
		if close(stop); <-verdict && outcome.Exit == 0 && outcome.Reason == "" {
			outcome.Reason = "an MPI program seems to have run as a single rank: put mpirun before it"
		}
	}
}
