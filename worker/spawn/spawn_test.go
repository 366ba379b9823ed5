package spawn

import (
	"errors"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func newStarter(t *testing.T) *Starter {
	t.Helper()
	s, err := NewStarter()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wait(t *testing.T, pid int) (status unix.WaitStatus) {
	t.Helper()
	if _, err := unix.Wait4(pid, &status, 0, nil); err != nil {
		t.Fatal(err)
	}
	return status
}

func TestChildGetsItsArgumentsEnvironmentFolderAndFiles(t *testing.T) {
	s := newStarter(t)
	defer s.Close()
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	err = s.Start(&Request{
		Path: "/bin/sh", Args: []string{"sh", "-c", `echo $0 $A $B $C $(pwd); exit 3`},
		Env:       NewEnviron([]string{"A=old", "B=old", "A=1", "malformed"}),
		Overrides: []string{"B=2", "C=old", "C=3"},
		Dir:       "/usr", Files: []int{int(read.Fd()), int(write.Fd())},
	})
	write.Close()
	if err != nil {
		t.Fatal(err)
	}
	output, _ := io.ReadAll(read)
	if status := wait(t, s.Pid()); string(output) != "sh 1 2 3 /usr\n" || status.ExitStatus() != 3 {
		t.Errorf("got %q and status %d", output, status.ExitStatus())
	}
}

func TestFailureNamesItsStepAndLeavesNoChild(t *testing.T) {
	s := newStarter(t)
	defer s.Close()
	for want, request := range map[Error]Request{
		{Exec, unix.ENOENT}:  {Path: "/no/such/program", Dir: "/"},
		{Exec, unix.EINVAL}:  {Path: "/bin/sh\x00", Dir: "/"},
		{Chdir, unix.ENOENT}: {Path: "/bin/sh", Dir: "/no/such/folder"},
		{Pin, unix.EINVAL}:   {Path: "/bin/sh", Dir: "/", CPUs: []int{9999}},
	} {
		request.Env = NewEnviron(nil)
		var got *Error
		if err := s.Start(&request); !errors.As(err, &got) || *got != want || s.Pid() != 0 {
			t.Errorf("got %v, want %v", err, &want)
		}
	}
	if _, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); !errors.Is(err, unix.ECHILD) {
		t.Errorf("a child is left: %v", err)
	}
}

func TestCloseKillsTheGroup(t *testing.T) {
	s := newStarter(t)
	if err := s.Start(&Request{Path: "/bin/sleep", Args: []string{"sleep", "30"}, Env: NewEnviron(nil), Dir: "/"}); err != nil {
		t.Fatal(err)
	}
	s.Close()
	if status := wait(t, s.Pid()); status.Signal() != unix.SIGKILL {
		t.Errorf("got status %#x", status)
	}
}
