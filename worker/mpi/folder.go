package mpi

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"salvo/internal/cluster/scheduler"
	"salvo/schema"
	"salvo/worker/process"
)

// markName is the variable by which an attempt's processes are known on every host.
const markName = "SALVO_MPI_MARK"

// Folder is one worker's private files for one attempt. Its name holds the attempt's mark, so
// that the ranks can be ended even if the worker dies.
type Folder struct {
	path, mark string
	own        scheduler.Environ // the worker's
	listener   net.Listener
}

// parents lists where folders may be. MPI splits the path of a helper at blanks and colons.
func parents(own scheduler.Environ) []string {
	if temp := own.Get("TMPDIR"); filepath.IsAbs(temp) && scheduler.ShellWords(temp) == temp && !strings.ContainsAny(temp, ":,") {
		return []string{temp, "/tmp"}
	}
	return []string{"/tmp"}
}

// namePrefix tells the folders of the workers whose process ids mean something here, since
// TMPDIR may be shared.
func namePrefix() string {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	sum := sha256.Sum256([]byte(host + namespace))
	return fmt.Sprintf("salvo-mpi-%x.", sum[:4])
}

// Open makes the folder of the attempt with this mark, which is letters and digits. own is the
// worker's environment.
func Open(own []string, mark string) (f *Folder, err error) {
	f = &Folder{mark: mark, own: own}
	for _, parent := range parents(own) {
		if f.path, err = os.MkdirTemp(parent, fmt.Sprintf("%s%d.%s.", namePrefix(), os.Getpid(), mark)); err == nil {
			return f, nil
		}
	}
	return nil, fmt.Errorf("make a folder for an MPI task: %w", err)
}

// Variables returns those that the attempt's processes have on every host. The mark comes under three
// names: Open MPI passes on only those with its prefix, and srun with --export only those with Slurm's.
func (f *Folder) Variables(task *schema.Task) []string {
	mark := markName + "=" + f.mark
	list := []string{mark, "OMPI_" + mark, "SLURM_" + mark, "SALVO_MPI_RANKS=" + strconv.Itoa(task.Ranks)}
	if task.Ranks > 1 {
		list = append(list, needsLauncher...)
	}
	return list
}

// owns reports whether a process with this environment is one of the attempt's.
func (f *Folder) owns(environ []byte) bool {
	if !bytes.Contains(environ, []byte(markName+"="+f.mark+"\x00")) {
		return false
	}
	// A batch job that the task has submitted inherits the mark, and is no rank.
	env := scheduler.Environ(strings.Split(string(environ), "\x00"))
	job := env.Get("SLURM_JOB_ID")
	return job == f.own.Get("SLURM_JOB_ID") || job == env.Get(jobName)
}

// EndRanks kills every process of the attempt on this host, whatever started it.
func (f *Folder) EndRanks() { process.EndMarked(f.owns) }

// Close removes the folder.
func (f *Folder) Close() {
	if f.listener != nil {
		f.listener.Close()
	}
	_ = os.RemoveAll(f.path) // it is a few small files in a temporary folder
}

// EndAbandoned ends the ranks, and removes the folders, that dead workers have left on this host.
func EndAbandoned(own []string) {
	prefix := namePrefix()
	for _, parent := range parents(own) {
		paths, _ := filepath.Glob(filepath.Join(parent, prefix+"*")) // the pattern is sound
		for _, path := range paths {
			var pid int
			f := Folder{path: path, own: own}
			_, err := fmt.Sscanf(strings.ReplaceAll(strings.TrimPrefix(filepath.Base(path), prefix), ".", " "), "%d %s", &pid, &f.mark)
			if err == nil && isOurs(path) && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
				f.EndRanks()
				f.Close()
			}
		}
	}
}

func isOurs(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && int(stat.Uid) == os.Getuid()
}
