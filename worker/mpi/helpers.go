package mpi

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"salvo/internal/cluster/scheduler"
	"salvo/worker/process"
)

const (
	startHelper = "salvo-start"
	rshHelper   = process.RemoteShell
	// askFlag makes the start helper only print its own path, if the program needs it.
	askFlag = "--if-linked"
)

// Helper acts as the helper that a task has called by the name args[0], if it has.
func Helper(args []string) (exit int, called bool) {
	var err error
	switch name := filepath.Base(args[0]); {
	case name == rshHelper:
		exit, err = rsh(args[1:])
	case name == startHelper && len(args) > 1 && args[1] == askFlag:
		if len(args) > 2 && libraryOf(args[2]) != "" {
			fmt.Println(args[0])
		}
	case name == startHelper && len(args) > 1:
		err = start(args[1:])
	case name == "srun":
		err = become(connected(append([]string{name}, args[1:]...)))
	case name == "ssh":
		err = become(withMark(append([]string{name}, args[1:]...)))
	default:
		return 0, false
	}
	if err == nil {
		return exit, true
	}
	fmt.Fprintln(os.Stderr, "salvo:", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127, true
	}
	return 255, true
}

// leavePath takes the helpers off PATH, which ranks inherit on hosts where their folder is not.
func leavePath() {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		return strings.HasPrefix(filepath.Base(folder), "salvo-mpi-")
	})
	_ = os.Setenv("PATH", strings.Join(folders, ":")) // it fails only for a NUL
}

// find looks for a program as a shell does, which takes a relative folder of PATH too.
func find(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) {
		err = nil
	}
	return path, err
}

// become replaces this process with a program that is no helper.
func become(args []string) error {
	leavePath()
	return execute(args)
}

func execute(args []string) error {
	path, err := find(args[0])
	if err == nil {
		err = syscall.Exec(path, args, os.Environ())
	}
	return fmt.Errorf("cannot run %s: %w", args[0], err)
}

// The families of MPI libraries, as Debian's names for their launchers end.
const (
	openMPI = "openmpi"
	mpich   = "mpich"
)

var (
	anyLibrary     = regexp.MustCompile(`^libmpi(ch|fort|cxx|chfort|chcxx|_\w+)?\.so`)
	openMPILibrary = regexp.MustCompile(`^libmpi(\.so\.[2-9]0|_mpifh|_usempi|_cxx)`)
)

// libraryOf returns the family of the MPI library that a program is linked with, or "".
func libraryOf(program string) string {
	path, err := find(program)
	if err != nil {
		return ""
	}
	file, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	libraries, _ := file.ImportedLibraries()
	switch {
	case slices.ContainsFunc(libraries, openMPILibrary.MatchString):
		return openMPI
	case slices.ContainsFunc(libraries, anyLibrary.MatchString):
		return mpich
	}
	symbols, _ := file.Symbols() // of a library that is linked statically
	for _, symbol := range symbols {
		if family := map[string]string{"ompi_mpi_init": openMPI, "MPIR_Init_thread": mpich, "MPII_Init_thread": mpich}[symbol.Name]; family != "" {
			return family
		}
	}
	return ""
}

// launcherOf returns the mpirun of a family of libraries, or else the one that there is, or "".
func launcherOf(family string) string {
	for _, name := range []string{"mpirun", "mpiexec"} {
		if path, err := find(name); err == nil {
			if own, err := find(path + "." + family); err == nil {
				return own
			}
			return path
		}
	}
	return ""
}

// start runs a command, under a launcher if its program is linked with MPI.
func start(command []string) error {
	family := libraryOf(command[0])
	if family == "" {
		return execute(command)
	}
	launcher := strings.Fields(os.Getenv(launcherName))
	if len(launcher) == 0 {
		launcher = []string{cmp.Or(launcherOf(family), "srun")}
	}
	if _, err := find(launcher[0]); err != nil {
		return fmt.Errorf("%s is an MPI program, and there is no mpirun to start it; load its module, or set %s: %w", command[0], launcherName, err)
	}
	if command = append(launcher, command...); command[0] == "srun" {
		command = connected(command)
	}
	return become(command)
}

// connected returns a call of srun such that the ranks of an MPI program find each other, where
// neither the user nor the site has chosen a plugin for that.
func connected(srun []string) []string {
	leavePath()
	family, at := "", 0
	for at+1 < len(srun) && family == "" {
		if at++; srun[at] == "--mpi" || strings.HasPrefix(srun[at], "--mpi=") {
			return srun
		}
		family = libraryOf(srun[at])
	}
	switch {
	case family == "" || !scheduler.Environ(os.Environ()).LacksMPIPlugin(context.Background()):
		return srun
	case family == mpich:
		return slices.Insert(srun, 1, "--mpi=pmi2")
	case at == 1 && launcherOf(family) != "":
		return append([]string{launcherOf(family)}, srun[1:]...) // Slurm's plugin for Open MPI is often not installed
	}
	return slices.Insert(srun, 1, "--mpi=pmix")
}

// sshValued lists the options of ssh that take a value.
const sshValued = "BbcDEeFIiJLlmOoPpQRSWw"

// skipOptions returns the index of the first of args, from an index on, that is no option of ssh.
func skipOptions(args []string, from int) int {
	for ; from < len(args) && strings.HasPrefix(args[from], "-"); from++ {
		if args[from] == "--" {
			return from + 1
		} else if strings.IndexAny(args[from], sshValued) == len(args[from])-1 {
			from++
		}
	}
	return min(from, len(args))
}

// withMark gives the attempt's mark to a command that ssh runs on one of the attempt's hosts.
func withMark(ssh []string) []string {
	at := skipOptions(ssh, 1)
	if at == len(ssh) {
		return ssh
	}
	host, command := ssh[at][strings.LastIndexByte(ssh[at], '@')+1:], skipOptions(ssh, at+1)
	hosts, _ := os.ReadFile(os.Getenv(hostFileName))
	listed := slices.ContainsFunc(strings.Fields(string(hosts)), func(listed string) bool { return SameHost(listed, host) })
	if command == len(ssh) || !listed && host != "localhost" {
		return ssh
	}
	// Every login shell reads these words alike.
	marked := "exec env " + markName + "=" + os.Getenv(markName) + ` "$SHELL" -c ` + scheduler.ShellWords(strings.Join(ssh[command:], " "))
	return append(ssh[:command], marked)
}

// SameHost reports whether two names are the same, but for a domain that one of them lacks.
func SameHost(a, b string) bool {
	return a == b || strings.HasPrefix(a, b+".") || strings.HasPrefix(b, a+".")
}
