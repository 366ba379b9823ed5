package jobdir

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"
)

// owner is the content of the owner file. It says who holds the lock also
// where flock is off, or local to a node.
type owner struct {
	Host  string    `json:"host"`
	JobID string    `json:"job_id"` // empty for a brief holder, such as add
	PID   int       `json:"pid"`
	Space string    `json:"space"` // the boot and namespace in which PID has a meaning
	Born  string    `json:"born"`  // tells the process from a later one with its PID
	Token string    `json:"token"`
	Beat  time.Time `json:"beat"`
}

func newOwner(jobID string) owner {
	host, _ := os.Hostname()
	return owner{Host: host, JobID: jobID, PID: os.Getpid(), Space: pidSpace(), Born: startTime(os.Getpid()), Token: rand.Text()}
}

// pidSpace is empty where /proc does not tell, or belongs to another namespace.
func pidSpace() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	if self, _ := os.Readlink("/proc/self"); self != fmt.Sprint(os.Getpid()) || len(boot) == 0 {
		return ""
	}
	return string(bytes.TrimSpace(boot)) + " " + namespace
}

// startTime returns the start time of a living process, field 22 in proc_pid_stat(5).
func startTime(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" {
		return ""
	}
	return fields[19]
}

// visible reports whether the owner's process, if it lives, can be seen from here.
func (o owner) visible() bool {
	host, _ := os.Hostname()
	if o.Space == "" || o.Space != pidSpace() || o.Host != host {
		return false
	}
	// /proc may hide other users' processes; a signal of 0 does not.
	process, _ := os.FindProcess(o.PID)
	defer process.Release() //nolint:errcheck // it cannot fail on Linux
	return !os.IsPermission(process.Signal(noSignal))
}

// alive judges by the process where that can be seen, else by the heartbeat.
func (o owner) alive() bool {
	if o.visible() {
		return startTime(o.PID) == o.Born
	}
	return time.Since(o.Beat) < staleAfter
}

// readOwner returns a zero owner for a file that is empty or torn.
func (d *Dir) readOwner() (owner, error) {
	var o owner
	data, err := os.ReadFile(d.file(ownerFile))
	if err == nil && json.Unmarshal(data, &o) != nil {
		o = owner{}
	}
	return o, err
}

// Live reports whether a coordinator holds the job, as far as its files tell.
func (d *Dir) Live() bool { return d.Holder() != "" }

// Holder returns a word that tells the live coordinator from others, or "".
func (d *Dir) Holder() string {
	if o, err := d.readOwner(); err == nil && o.JobID != "" && o.alive() {
		return o.Token
	}
	return ""
}
