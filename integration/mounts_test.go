//go:build mounts

package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"salvo/integration/harness"
)

// These stories mount file systems, which needs root, loop devices, bindfs and /dev/fuse. make test-mounts runs
// them in a mount namespace of their own, so that no other program can meet a stalled mount.
func TestScriptsOnMounts(t *testing.T) { runScripts(t, "testdata/mounts") }

func init() {
	commands["disk"] = usage("disk MOUNT", 1, diskCommand)
	commands["powercut"] = usage("powercut MOUNT", 1, powerCutCommand)
	// Each mount of one folder is as one node's view of a file server, with a flock of its own.
	commands["share"] = usage("share FOLDER MOUNT", 2, shareCommand)
	commands["stall"] = usage("stall MOUNT", 1, stallCommand) // callers wait as on a hard NFS mount, until KILL
	commands["freeze"] = usage("freeze NAME", 1, freezeCommand)
	commands["unstall"] = usage("unstall MOUNT", 1, func(ts *testscript.TestScript, args []string) {
		ts.Check(started(ts, args[0]).cmd.Process.Signal(syscall.SIGCONT))
	})
}

func shareCommand(ts *testscript.TestScript, args []string) {
	folder, mount := ts.MkAbs(args[0]), ts.MkAbs(args[1])
	ts.Check(os.MkdirAll(folder, 0o777))
	ts.Check(os.MkdirAll(mount, 0o777))
	server := exec.Command("bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0", folder, mount)
	server.Stderr = os.Stderr
	ts.Check(server.Start())
	storyOf(ts).started[args[1]] = &background{cmd: server}
	ts.Check(os.WriteFile(mount+".err", nil, 0o666))
	ts.Defer(func() {
		_ = server.Process.Kill() // which frees all who wait for it
		_ = server.Wait()
		ts.Check(unix.Unmount(mount, unix.MNT_DETACH))
	})
	if !harness.Await(func() bool {
		var stat unix.Statfs_t
		return unix.Statfs(mount, &stat) == nil && strings.Contains(ts.ReadFile("/proc/self/mounts"), " "+mount+" ")
	}) {
		ts.Fatalf("bindfs did not mount %s", mount)
	}
}

// stallCommand stops the server between two requests. Not even KILL would end a caller
// whose request it had taken.
func stallCommand(ts *testscript.TestScript, args []string) {
	server := started(ts, args[0]).cmd.Process
	read := func(name string) string { return ts.ReadFile(fmt.Sprintf("/proc/%d/%s", server.Pid, name)) }
	if !harness.Await(func() bool {
		ts.Check(server.Signal(syscall.SIGCONT))
		harness.Await(func() bool { return strings.Contains(read("status"), "(sleeping)") })
		reads := read("io")
		idle := strings.HasPrefix(read("syscall"), fmt.Sprint(unix.SYS_READ, " "))
		ts.Check(server.Signal(syscall.SIGSTOP))
		harness.Await(func() bool { return strings.Contains(read("status"), "(stopped)") })
		bytesRead := func(io string) string { return strings.Fields(io)[1] }
		return idle && bytesRead(read("io")) == bytesRead(reads)
	}) {
		ts.Fatalf("the server of %s was never idle", args[0])
	}
}

// diskCommand mounts an ext4 image, whose journal is committed only when a program asks.
func diskCommand(ts *testscript.TestScript, args []string) {
	ts.Check(ts.Exec("bash", "-c", `mkdir "$0" && truncate -s 64M "$0.image" && mkfs.ext4 -q -b 4096 "$0.image"`, args[0]))
	mountImage(ts, args[0])
	ts.Defer(func() { ts.Check(unix.Unmount(ts.MkAbs(args[0]), unix.MNT_DETACH)) })
}

func mountImage(ts *testscript.TestScript, mount string) {
	ts.Check(ts.Exec("mount", "-o", "loop,commit=600,noauto_da_alloc", mount+".image", mount))
}

// powerCutCommand drops all that was not synced, kills all that the story started, and mounts the disk again.
func powerCutCommand(ts *testscript.TestScript, args []string) {
	const ext4Shutdown, noLogFlush = 0x8004587d, 2 // from linux/ext4.h
	disk, err := os.Open(ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Check(errors.Join(unix.IoctlSetPointerInt(int(disk.Fd()), ext4Shutdown, noLogFlush), disk.Close()))
	harness.KillMarked(storyOf(ts).mark)
	if !harness.Await(func() bool { err = unix.Unmount(disk.Name(), 0); return err == nil }) {
		ts.Fatalf("unmount: %v", err)
	}
	// A new image gets a new loop device, which shares no cache with the old one.
	ts.Check(ts.Exec("bash", "-c", `cp "$0" "$0.new" && mv "$0.new" "$0"`, args[0]+".image"))
	mountImage(ts, args[0])
}

// freezeCommand sends STOP to each thread. One for the whole process may go to a thread that
// waits for a stalled mount, and then stops no other.
func freezeCommand(ts *testscript.TestScript, args []string) {
	pid := started(ts, args[0]).cmd.Process.Pid
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	ts.Check(err)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = unix.Tgkill(pid, id, unix.SIGSTOP) // it may have just ended
	}
}
