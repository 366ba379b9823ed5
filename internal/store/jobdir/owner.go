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
	Batch Batch     `json:"batch,omitzero"`
	Place Place     `json:"place"`
}

// Batch names the batch job that a holder runs in. It is zero outside one.
type Batch struct {
	Scheduler string `json:"scheduler"`
	ID        string `json:"id"`
}

// Witness reports whether a coordinator on another node, whose heartbeat is old, lives
// all the same: the file system may be what has stalled. token tells the coordinator
// from others. It is called as often as Live is, by any goroutine.
type Witness func(token string, batch Batch) bool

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
	return o.beatsLately()
}

func (o owner) beatsLately() bool { return time.Since(o.Beat) < staleAfter }

// vouchedFor asks about a coordinator, unless the owner file may have come here in a copy.
func (d *Dir) vouchedFor(o owner) bool {
	return d.Witness != nil && o.JobID != "" && o.Place.Is(d.Path) && d.Witness(o.Token, o.Batch)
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

// Live reports whether a coordinator holds the job.
func (d *Dir) Live() bool { return d.Holder() != "" }

// Holder returns a word that tells the live coordinator from others, or "".
func (d *Dir) Holder() string {
	o, err := d.readOwner()
	if err != nil || o.JobID == "" || o.Place.CopiedTo(d.Path) || !o.alive() && (o.visible() || !d.vouchedFor(o)) {
		return ""
	}
	return o.Token
}

// HolderBatch returns the batch job that the holder runs in, if it does in one.
func (d *Dir) HolderBatch() Batch {
	o, _ := d.readOwner()
	return o.Batch
}
