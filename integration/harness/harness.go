package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Patience bounds a wait for something that must happen.
const Patience = 60 * time.Second

// Build compiles salvo into dir, and returns its path.
func Build(dir string) (string, error) {
	path := filepath.Join(dir, "salvo")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "salvo/cmd/salvo")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if Race {
		build.Args, build.Env = slices.Insert(build.Args, 2, "-race"), os.Environ()
	}
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build salvo: %w\n%s", err, output)
	}
	return path, nil
}

// Await polls until holds does, and reports whether it did within Patience.
func Await(holds func() bool) bool {
	for wait, giveUp := time.Millisecond, time.Now().Add(Patience); !holds(); wait = min(2*wait, 50*time.Millisecond) {
		if time.Now().After(giveUp) {
			return false
		}
		time.Sleep(wait)
	}
	return true
}

// Process is a living process.
type Process struct {
	PID, Parent int
	Args        []string
}

// Marked returns the processes whose environment has mark, a KEY=value that the
// caller made up and gave only to those that it started.
func Marked(mark string) (found []Process) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		environ, _ := os.ReadFile(dir + "/environ") // empty once it has ended
		if !slices.Contains(strings.Split(string(environ), "\x00"), mark) {
			continue
		}
		line, _ := os.ReadFile(dir + "/cmdline")
		stat, _ := os.ReadFile(dir + "/stat")
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			parent, _ := strconv.Atoi(fields[1])
			found = append(found, Process{pid, parent, strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")})
		}
	}
	return found
}

// KillMarked ends every process with mark at one instant, as a power cut would:
// all are stopped before any is killed, so none sees another die.
func KillMarked(mark string) {
	stopped := map[int]bool{}
	for more := true; more; {
		more = false
		for _, p := range Marked(mark) {
			if !stopped[p.PID] {
				stopped[p.PID], more = true, true
				_ = syscall.Kill(p.PID, syscall.SIGSTOP) // it may have just ended
			}
		}
	}
	Await(func() bool {
		left := Marked(mark)
		for _, p := range left {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
		return len(left) == 0
	})
}
