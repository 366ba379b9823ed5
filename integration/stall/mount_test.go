//go:build stall

// Package stall runs jobs beside a file server that has stopped answering. The
// server is a real FUSE mount, so the tests need root and /dev/fuse.
package stall

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"salvo/integration/harness"
)

// binaryVariable tells the second run of the tests where salvo is.
const binaryVariable = "SALVO_STALL_BINARY"

// TestMain runs the tests again in a mount namespace of their own, so that no
// other program on the machine can meet a stalled mount.
func TestMain(m *testing.M) {
	if os.Getenv(binaryVariable) != "" {
		m.Run()
		return
	}
	if err := runApart(); err != nil {
		log.Fatalf("the tests of a stalled mount, which need root and /dev/fuse: %v", err)
	}
}

func runApart() error {
	dir, err := os.MkdirTemp("", "salvo-stall-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	salvo, err := harness.Build(dir)
	if err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), binaryVariable+"="+salvo), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	return cmd.Run()
}

// server takes every request for its mount, and answers none but the first. Linux
// then keeps the caller waiting even through KILL, which is the worst that a file
// server can do.
type server struct {
	dir      string
	requests atomic.Int32 // taken and not answered
}

// From linux/fuse.h.
const (
	opInit      = 26
	opInterrupt = 36
	// parallelLookups lets each caller's request through, not only the first in a folder.
	parallelLookups = 1 << 18
)

func newServer(t *testing.T) *server {
	s := &server{dir: t.TempDir()}
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	must(t, err)
	must(t, unix.Mount("stalled", s.dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fd)))
	device := os.NewFile(uintptr(fd), "/dev/fuse")
	t.Cleanup(func() {
		must(t, device.Close()) // which fails the requests, and so frees their callers
		must(t, unix.Unmount(s.dir, unix.MNT_DETACH))
	})
	go s.serve(device)
	return s
}

func (s *server) serve(device *os.File) {
	order, request := binary.NativeEndian, make([]byte, 1<<20)
	for {
		if _, err := device.Read(request); err != nil {
			return
		}
		switch order.Uint32(request[4:]) {
		case opInit:
			reply := make([]byte, 16+24) // fuse_out_header, and the short form of fuse_init_out
			order.PutUint32(reply, uint32(len(reply)))
			copy(reply[8:16], request[8:16])
			order.PutUint32(reply[16:], 7) // the protocol's version is 7.22
			order.PutUint32(reply[20:], 22)
			order.PutUint32(reply[28:], parallelLookups)
			_, _ = device.Write(reply) // if it fails, no request ever comes and the test says so
		case opInterrupt:
		default:
			s.requests.Add(1)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
