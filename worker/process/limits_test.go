package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"salvo/schema"
)

// crowd lowers the limit named by args[0], and reports how tasks fare with as
// many at once as it allows, with too many, and afterwards.
func crowd(args []string) {
	resource, limit := unix.RLIMIT_NOFILE, 80
	if args[0] == "processes" {
		if os.Getuid() == 0 { // whom the limit does not bind
			check(syscall.Setuid(1<<24 + os.Getpid()))
		}
		resource = unix.RLIMIT_NPROC
		for _, pid := range allPids() {
			if p, _ := readProc(pid); isOurs(pid) {
				limit += p.threads
			}
		}
	}
	runtime.GOMAXPROCS(2)
	check(unix.Setrlimit(resource, &unix.Rlimit{Cur: uint64(limit), Max: uint64(limit)}))
	runner := must(NewRunner(Config{Dir: "/", Env: []string{"PATH=/usr/bin:/bin"}}))
	defer runner.Close()

	for _, count := range []int{MaxConcurrent(), 80, 1} { // more at once could block more threads than the runner has reserved
		var refused, failed atomic.Int32
		var group sync.WaitGroup
		for range count {
			group.Go(func() {
				o := runner.Run(context.Background(), Spec{Task: &schema.Task{Command: "sleep 0.3"}})
				if errors.Is(o.Err, ErrCrowded) {
					refused.Add(1)
				} else if o.Exit != 0 || o.Err != nil {
					failed.Add(1)
				}
			})
		}
		group.Wait()
		fmt.Printf("several %v, refused %v, failed %d\n", count > 1, refused.Load() > 0, failed.Load())
	}
}

func TestTasksPastALimitAreRefusedAndNotFailed(t *testing.T) {
	const want = "several true, refused false, failed 0\nseveral true, refused true, failed 0\nseveral false, refused false, failed 0\n"
	for _, limit := range []string{"files", "processes"} {
		if got, err := elsewhere(t).program("crowd", limit).CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s: %v\n%s", limit, err, got)
		}
	}
}

func TestTasksGetTheLimitsAndSignalsThatTheWorkerWasGiven(t *testing.T) {
	r := elsewhere(t)
	const report = `grep -hE 'open files|Sig(Ign|Blk)' /proc/self/limits /proc/self/status`
	cmd := exec.Command("bash", "-c", `ulimit -Sn 200; trap '' HUP; bash -c "$0 > want"; worker job "$0 > got"`, report)
	cmd.Dir, cmd.Env = r.dir, r.env
	check(cmd.Run())
	if got, want := must(os.ReadFile(r.path("got"))), must(os.ReadFile(r.path("want"))); string(got) != string(want) || !strings.Contains(string(got), " 200 ") {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// oldKernel runs tests where pidfd_open fails, as it does before Linux 5.3.
func oldKernel(args []string) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PIDFD_OPEN, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		panic(errno)
	}
	if openPidfd(os.Getpid()) >= 0 {
		panic("pidfd_open still works")
	}
	self := must(os.Executable())
	panic(syscall.Exec(self, append([]string{self}, args...), os.Environ()))
}

func TestKernelWithoutPidfd(t *testing.T) {
	const tests = "ExitStatus|Shells|MaxTime|Grace|Hundreds|LeftoversEnd|LongTasks|BinaryOutput"
	output, err := elsewhere(t).program("old-kernel", "-test.v", "-test.run", tests, "-test.timeout", time.Minute.String()).CombinedOutput()
	if err != nil || strings.Count(string(output), "\n--- PASS") < strings.Count(tests, "|") {
		t.Errorf("%v\n%s", err, output)
	}
}
