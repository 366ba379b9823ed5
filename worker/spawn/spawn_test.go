package spawn

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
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
		Program: Program{
			Paths: []string{"/no/sh", "/etc/passwd", "/bin", "/bin/sh"}, Search: true,
			Args:      []string{"sh", "-c", `echo $0 $A $B $C $(pwd); exit 3`},
			Env:       NewEnviron([]string{"A=old", "B=old", "A=1", "malformed"}),
			Overrides: []string{"B=2", "C=old", "C=3"},
		},
		Dirs: []string{"/", "usr"}, Files: []int{int(read.Fd()), int(write.Fd())},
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

func TestGlobGivesItsMatchesInOrder(t *testing.T) {
	s, dir := newStarter(t), t.TempDir()
	defer s.Close()
	var backwards Collation
	for b := 1; b < len(backwards); b++ {
		backwards[b] = uint16(len(backwards) - b)
	}
	for _, name := range []string{"b", "a", "c", ".hidden"} {
		if err := os.Mkdir(dir+"/"+name, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	err := s.Start(&Request{
		Program: Program{
			Paths: []string{"/bin/sh"}, Args: []string{"sh", "-c", `[ "$*" = "c/ b/ a/ last" ]`, "sh", "*/", "last"}, Env: NewEnviron(nil),
			Globs: []Glob{{Arg: 4, Segments: []Segment{{Atoms: []Atom{{Star: true}}, Rest: "/"}}}},
		},
		Dirs: []string{dir}, Collation: &backwards,
	})
	if err != nil {
		t.Fatal(err)
	}
	if status := wait(t, s.Pid()); status != 0 {
		t.Errorf("got status %#x", status)
	}
}

func TestFailureNamesItsStepAndLeavesNoChild(t *testing.T) {
	s := newStarter(t)
	defer s.Close()
	for want, request := range map[Error]Request{
		{Exec, unix.ENOENT}:  {Program: Program{Paths: []string{"/no/such/program"}}, Dirs: []string{"/"}},
		{Exec, unix.EINVAL}:  {Program: Program{Paths: []string{"/bin/sh\x00"}}, Dirs: []string{"/"}},
		{Chdir, unix.ENOENT}: {Program: Program{Paths: []string{"/bin/sh"}}, Dirs: []string{"/no/such/folder"}},
		{Open, unix.EINVAL}:  {Program: Program{Paths: []string{"/bin/sh"}, Redirects: []Redirect{{Path: "/dev/zero", OnlyRegular: true}}}},
		{Pin, unix.EINVAL}:   {Program: Program{Paths: []string{"/bin/sh"}}, Dirs: []string{"/"}, CPUs: []int{9999}},
	} {
		request.Env = NewEnviron(nil)
		var got *Error
		err := s.Start(&request)
		if err == nil {
			wait(t, s.Pid())
			_, err = s.Result()
		}
		if !errors.As(err, &got) || *got != want {
			t.Errorf("got %v, want %v", err, &want)
		}
	}
	if _, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); !errors.Is(err, unix.ECHILD) {
		t.Errorf("a child is left: %v", err)
	}
}

func TestCloseKillsTheGroup(t *testing.T) {
	s := newStarter(t)
	if err := s.Start(&Request{Program: Program{Paths: []string{"/bin/sleep"}, Args: []string{"sleep", "30"}, Env: NewEnviron(nil)}, Dirs: []string{"/"}}); err != nil {
		t.Fatal(err)
	}
	pid := s.Pid()
	for program := ""; !strings.HasSuffix(program, "/sleep"); runtime.Gosched() {
		program, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	}
	s.Close()
	if status := wait(t, pid); status.Signal() != unix.SIGKILL {
		t.Errorf("got status %#x", status)
	}
}
