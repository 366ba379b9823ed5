package process

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// markerName is the variable by which a task's processes are recognised once
// they have left its group. It holds nothing secret.
const markerName = "SALVO_ORIGIN="

type marker struct {
	job           uint64
	worker        int
	workerStarted uint64
	serial        uint64
}

// jobTag includes the pid namespace, outside which a worker's id means nothing.
func jobTag(jobUID string) uint64 {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	sum := sha256.Sum256([]byte(namespace + jobUID))
	return binary.BigEndian.Uint64(sum[:])
}

func markerPrefix(jobUID string) (string, error) {
	self, ok := readProc(os.Getpid())
	if !ok {
		return "", errors.New("cannot read this process in /proc, which must be mounted to run tasks")
	}
	return fmt.Sprintf("%s%x.%d.%d.", markerName, jobTag(jobUID), self.pid, self.started), nil
}

func readMarker(pid int) (m marker, ok bool) {
	environ, _ := os.ReadFile(procPath(pid, "environ"))
	for entry := range bytes.SplitSeq(environ, []byte{0}) {
		if value, found := bytes.CutPrefix(entry, []byte(markerName)); found {
			_, err := fmt.Sscanf(string(value), "%x.%d.%d.%d", &m.job, &m.worker, &m.workerStarted, &m.serial)
			return m, err == nil
		}
	}
	return m, false
}

// EndStrays kills this user's processes that dead workers of the job have left
// on this node, waits for them to end, and returns how many there were.
func EndStrays(jobUID string) int {
	tag, killed := jobTag(jobUID), map[int]bool{}
	for start := time.Now(); time.Since(start) < killTime; time.Sleep(time.Millisecond) {
		found := false
		for _, pid := range allPids() {
			if pid != os.Getpid() && isOurs(pid) && isStray(pid, tag) {
				send(pid, unix.SIGKILL)
				killed[pid], found = true, true
			}
		}
		if !found {
			break
		}
	}
	return len(killed)
}

func isStray(pid int, tag uint64) bool {
	m, ok := readMarker(pid)
	if !ok || m.job != tag {
		return false
	}
	if unix.Kill(m.worker, 0) != nil {
		return true
	}
	worker, ok := readProc(m.worker)
	return ok && (worker.started != m.workerStarted || worker.exited())
}

// EndChildren kills and collects every descendant. It is for a process that has
// called Adopt, and whose worker has died.
func EndChildren() {
	for start := time.Now(); time.Since(start) < killTime; time.Sleep(time.Millisecond) {
		if _, hasChildren := peek(unix.P_ALL, 0); !hasChildren {
			return
		}
		trees, _ := descendants(os.Getpid(), nil)
		for child, tree := range trees {
			for _, p := range tree {
				send(p.pid, unix.SIGKILL)
			}
			reap(child, nil, nil)
		}
	}
}
