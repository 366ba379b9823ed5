package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"salvo/integration/harness"
)

// place is the node on which a command runs. Salvo cannot judge a process of another
// host name by its pid, so a name of its own is all that a second node needs.
type place struct {
	host    int
	noFlock bool
}

func (r *round) place() (p place) {
	r.record(func(*account) { p = r.home })
	return p
}

func (r *round) moveTo(p place) { r.record(func(*account) { r.home = p }) }

// command returns the arguments with which this program runs a command there.
func (p place) command(argv ...string) []string {
	return append([]string{"on", fmt.Sprint("node", p.host), strconv.FormatBool(p.noFlock)}, argv...)
}

// runOn takes a host name, whether flock is to fail, and the command to become.
func runOn(args []string) error {
	runtime.LockOSThread() // the namespace and the filter are this thread's, which then execs
	try(unix.Unshare(unix.CLONE_NEWUTS))
	try(unix.Sethostname([]byte(args[0])))
	if must(strconv.ParseBool(args[1])) {
		refuseFlock()
	}
	return syscall.Exec(args[2], args[2:], os.Environ())
}

// refuseFlock has the kernel answer flock with ENOSYS, as on Lustre mounted with noflock.
func refuseFlock() {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the system call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FLOCK, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		panic(errno)
	}
}

// loseFlock takes flock from all later commands of the round, and has two runs race without it.
func (r *round) loseFlock() bool {
	r.moveTo(place{r.place().host, true})
	return r.restartTwice()
}

// takeOver freezes the coordinator until a run on another node has taken it for dead. It wakes
// at the start of that run or well into it, and must exit. The job stays on the new node.
func (r *round) takeOver() bool {
	if !r.up || r.closed {
		return false
	}
	former := r.coordinator
	freezeFully(former.Process.Pid)
	r.leave()
	if r.moveOn(); r.dice.IntN(2) == 0 {
		for range 5 {
			r.awaitProgress()
		}
	}
	r.notef("the former owner wakes")
	former.signal(syscall.SIGCONT)
	r.expect(former, "took it over", 3)
	return true
}

// moveOn starts the job on a new node, and waits until that has it.
func (r *round) moveOn() {
	home := r.place()
	r.moveTo(place{home.host + 1, home.noFlock})
	harness.Await(func() bool { r.mend(); return r.up || r.over() })
}

// loseNode ends the coordinator's node, whose own disk has the store. The job goes on without that on another.
func (r *round) loseNode() bool {
	if !r.up {
		return false
	}
	r.killEverything()
	_, top := storeFiles()
	if !strings.HasPrefix(top, storeDisk) && !r.place().noFlock { // only a folder that can be locked is used
		r.mishapf("the store is not on the node's own disk, but in %q", top)
	}
	try(os.RemoveAll(top))
	r.moveOn()
	return true
}

// suspend stops all of the job for longer than its tasks' maxtime, as a scheduler does.
func (r *round) suspend() bool {
	r.healing.Wait() // or a worker might wake before its tasks
	if _, found := r.pickNode(); !found {
		return false
	}
	stopped := freezeEverything()
	time.Sleep(maxTime + r.upTo(workerTimeout))
	send(syscall.SIGCONT, stopped...)
	return true
}

func freezeEverything() (pids []int) {
	seen := map[int]bool{}
	for more := true; more; {
		more = false
		for _, p := range harness.Marked(salvoMark) {
			if !seen[p.PID] {
				seen[p.PID], pids, more = true, append(pids, p.PID), true
				send(syscall.SIGSTOP, p.PID)
			}
		}
	}
	return pids
}

// blockOutput starts the job with --print, and a full pipe for its stdout and stderr.
// It must run tasks all the same, and stop on TERM.
func (r *round) blockOutput() bool {
	if r.closed { // a job that finishes waits for its reader
		return false
	}
	r.killCoordinator()
	read, write, err := os.Pipe()
	try(err)
	defer read.Close()
	must(write.Write(make([]byte, must(unix.FcntlInt(write.Fd(), unix.F_GETPIPE_SZ, 0)))))
	blocked := r.startJob(write, "--print")
	try(write.Close())
	r.coordinator = blocked
	for range 3 {
		if !r.awaitProgress() || r.coordinator != blocked {
			return false
		}
	}
	blocked.signal(syscall.SIGTERM)
	return r.awaitStop("") // its messages are lost
}
