package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal runs a command with both its streams on a new terminal, and returns
// what that was sent.
func onTerminal(t *testing.T, args ...string) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)); err != nil {
		t.Fatal(err)
	}
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	(&App{Stdin: device, Stdout: device, Stderr: device}).Main(args)
	device.Close()
	shown, _ := io.ReadAll(screen) // the end of a closed terminal reads as an error
	return string(shown)
}

func TestNoEscapeOfTheUsersReachesATerminal(t *testing.T) {
	t.Chdir(t.TempDir())
	const hostile = "\x1b[2J"
	if err := os.WriteFile("tasks.txt", []byte("cores=2 echo "+hostile+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"run", "--dry-run", "tasks.txt"},
		{"submit", "--dry-run", "--scheduler=slurm", "--site=none", "--", "echo", ":::", hostile},
		{"status", hostile},
	} {
		if shown := onTerminal(t, args...); strings.Contains(shown, "\x1b") || !strings.Contains(shown, `\x1b[2J`) {
			t.Errorf("%q showed %q", args, shown)
		}
	}
	if _, piped, _ := ask("run", "--dry-run", "tasks.txt"); piped != "cores=2 echo "+hostile+"\n" {
		t.Errorf("a pipe got %q", piped)
	}
}
