package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"salvo/integration/harness"
)

// medium is what the job's disk is in one round. All but inMemory need root.
type medium string

const (
	inMemory medium = "tmpfs"
	onImage  medium = "ext4" // a loop-mounted image, whose power can be cut
	onServer medium = "fuse" // a tmpfs that Salvo reaches through bindfs, which can be stalled

	// The image is on a tmpfs of its own. The campaign and the tasks do not use the server's mount.
	imageDisk, serverMount = "image", "mount"
	imageFile              = imageDisk + "/ext4"
)

func runTool(argv ...string) {
	if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		panic(fmt.Errorf("%s: %w: %s", argv[0], err, output))
	}
}

func mountMemory(disk string) {
	try(os.Mkdir(disk, 0o777))
	// With under 1 GiB free in TMPDIR, Salvo would look for a roomier place for its store.
	try(syscall.Mount("chaos", disk, "tmpfs", 0, "size=2g"))
	// A disk is made full by shrinking it. Salvo blames a task for output of a quarter of a disk, so it must stay larger.
	try(os.WriteFile(disk+"/ballast", make([]byte, 2<<20), 0o666))
}

// mountImage has the journal committed only when a program asks.
func mountImage() { runTool("mount", "-o", "loop,commit=600,noauto_da_alloc", imageFile, jobDisk) }

func (r *round) mountDisks() {
	mountMemory(storeDisk)
	mountMemory(scratchDisk)
	if r.medium == onImage {
		mountMemory(imageDisk)
		try(os.Mkdir(jobDisk, 0o777))
		runTool("mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0", imageFile, "250M")
		mountImage()
		return
	}
	if mountMemory(jobDisk); r.medium != onServer {
		return
	}
	try(os.Mkdir(serverMount, 0o777))
	r.fileServer = exec.Command("bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0", jobDisk, serverMount)
	r.fileServer.Stderr = os.Stderr
	try(r.fileServer.Start())
	if !harness.Await(func() bool { _, err := os.Stat(serverMount + "/ballast"); return err == nil }) {
		panic("bindfs did not mount the job's disk")
	}
}

// asSeen returns the path by which Salvo knows a file.
func (r *round) asSeen(path string) string {
	if rest, onDisk := strings.CutPrefix(path, jobDisk); onDisk && r.medium == onServer {
		return serverMount + rest
	}
	return path
}

// syncDisk keeps a later power cut from adding to the damage that the campaign has done.
func syncDisk() {
	disk := must(os.Open(jobDisk))
	try(errors.Join(unix.Syncfs(int(disk.Fd())), disk.Close()))
}

// cutPower drops all that was not synced on the job's disk, and kills every process.
func (r *round) cutPower() bool {
	const ext4Shutdown, noLogFlush = 0x8004587d, 2 // from linux/ext4.h
	if !r.up {                                     // rows that a killed coordinator left are synced by the next
		return false
	}
	r.powerChanges.Add(1)
	freezeFully(r.coordinator.Process.Pid)
	freezeEverything()
	disk := must(os.Open(jobDisk))
	try(errors.Join(unix.IoctlSetPointerInt(int(disk.Fd()), ext4Shutdown, noLogFlush), disk.Close()))
	if !harness.Await(func() bool { harness.KillMarked(salvoMark); return unix.Unmount(jobDisk, 0) == nil }) {
		panic("the image stays busy")
	}
	mountImage()
	r.powerChanges.Add(1)
	r.down()
	return true
}

// stallServer makes every call on the job's disk wait, as a hard NFS mount does, until during returns.
func (r *round) stallServer(during func()) {
	try(r.fileServer.Process.Signal(syscall.SIGSTOP))
	during()
	try(r.fileServer.Process.Signal(syscall.SIGCONT))
}

func (r *round) stallDisk() bool {
	r.stallServer(func() { time.Sleep(2 * r.outage()) })
	return true
}

// rivalDuringStall starts a run on another node, whose own mount works and knows nothing of the
// first node's flock. The heartbeat grows old, but the coordinator answers, so it must be refused.
func (r *round) rivalDuringStall() bool {
	if !r.up || r.closed {
		return false
	}
	r.stallServer(func() {
		r.expect(r.startOn(place{host: -1}, nil, nil, "resume", jobDir), "is in use", 2)
	})
	return true
}
