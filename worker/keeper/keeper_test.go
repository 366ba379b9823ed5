package keeper

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain makes the test binary a keeper, or its worker, when it is started under
// that name. The worker replaces itself with a shell that runs the test's script.
func TestMain(m *testing.M) {
	switch os.Args[0] {
	case "keeper":
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		code, err := Keep(Config{Argv: []string{"worker", os.Args[1]}, Env: os.Environ(), Stderr: os.Stderr, Say: log.Printf, Stop: stop})
		if err != nil {
			panic(err)
		}
		syscall.Exit(code)
	case "worker":
		panic(syscall.Exec("/bin/sh", []string{"sh", "-c", "exec >&2; " + os.Args[1]}, os.Environ()))
	}
	m.Run()
}

// kept is a keeper's process, and what it and its workers say.
type kept struct {
	*exec.Cmd
	t    *testing.T
	said *bufio.Reader
}

func keep(t *testing.T, script string) kept {
	t.Helper()
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer write.Close()
	_ = read.SetReadDeadline(time.Now().Add(time.Minute))
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"keeper", script}, Dir: t.TempDir(), Stderr: write}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it has ended, unless the test failed
		read.Close()
	})
	return kept{cmd, t, bufio.NewReader(read)}
}

// pid reads a line that holds a process id.
func (k kept) pid() int {
	k.t.Helper()
	line, _ := k.said.ReadString('\n')
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil {
		k.t.Fatal(err)
	}
	return pid
}

// end returns the keeper's exit code and the rest of what was said. Every process
// below the keeper holds the pipe, so none is left by then.
func (k kept) end() (code int, said string) {
	k.t.Helper()
	text, err := io.ReadAll(k.said)
	if err != nil {
		k.t.Fatalf("a process is left: %v", err)
	}
	_ = k.Wait() // ProcessState tells
	return k.ProcessState.ExitCode(), string(text)
}

func TestWorkerThatExitsOnPurposeIsNotReplaced(t *testing.T) {
	for _, want := range []int{0, GaveUp, Refused} {
		if code, said := keep(t, fmt.Sprint("echo ran; exit ", want)).end(); code != want || said != "ran\n" {
			t.Errorf("got exit %d after %q, want %d after one run", code, said, want)
		}
	}
}

func TestWorkerThatDiesIsReplaced(t *testing.T) {
	for death, told := range map[string]string{"kill -KILL $$": "killed", "exit 2": "exit status 2"} {
		code, said := keep(t, `echo >> lives; [ $(wc -l < lives) = 3 ] || `+death).end()
		if code != 0 || strings.Count(said, told) != 2 {
			t.Errorf("%s: got exit %d after %q, want 0 after two deaths", death, code, said)
		}
	}
}

func TestDeadWorkersProcessesEndBeforeTheNextStarts(t *testing.T) {
	code, said := keep(t, `
		if [ -e pids ]; then
			for pid in $(cat pids); do [ -e /proc/$pid ] && echo lives || echo gone; done
			exit
		fi
		trap '' TERM
		sleep 300 & echo $! >> pids
		(setsid env -i sleep 300 & echo $! >> pids)
		kill -KILL $$`).end()
	if code != 0 || !strings.HasSuffix(said, "\ngone\ngone\n") {
		t.Errorf("got exit %d after %q", code, said)
	}
}

const idle = "echo $$; while :; do sleep 0.01; done"

func TestStopReachesTheWorkerAndNoneFollows(t *testing.T) {
	for trap, want := range map[string]int{"trap 'exit 0' TERM; ": 0, "sleep 300 & ": GaveUp} {
		k := keep(t, trap+idle)
		k.pid()
		_ = k.Process.Signal(syscall.SIGTERM)
		if code, said := k.end(); code != want || said != "" {
			t.Errorf("%s: got exit %d after %q, want %d", trap, code, said, want)
		}
	}
}

func TestWorkerIsToldWhenItsKeeperIsKilled(t *testing.T) {
	// Linux sends the signal again for each thread of the keeper that the worker passes to as they die.
	k := keep(t, "trap 'echo told; exit' TERM; "+idle)
	k.pid()
	_ = k.Process.Kill()
	if _, said := k.end(); !strings.HasPrefix(said, "told\n") {
		t.Errorf("got %q", said)
	}
}
