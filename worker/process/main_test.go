package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"salvo/schema"
)

// programs are what the test binary does when it is started under their names.
var programs = map[string]func(args []string){
	"show": show, "hog": hog, "worker": worker, "keeper": keeper, "crowd": crowd, "old-kernel": oldKernel,
}

// bin holds a link for each of programs, and for the bash to test with.
var bin string

func TestMain(m *testing.M) {
	if program := programs[filepath.Base(os.Args[0])]; program != nil {
		program(os.Args[1:])
		syscall.Exit(0)
	}
	bin = must(os.MkdirTemp("", "programs"))
	for name := range programs {
		check(os.Symlink(must(os.Executable()), filepath.Join(bin, name)))
	}
	check(os.Symlink(must(exec.LookPath("bash")), filepath.Join(bin, "bash")))
	code := m.Run()
	os.RemoveAll(bin)
	if code == 0 {
		check(goleak.Find())
	}
	os.Exit(code)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// show prints all that a shell decides for a command, and exits with its count
// of arguments.
func show([]string) {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, markerName) })
	slices.Sort(env)
	input, _ := io.ReadAll(os.Stdin)
	dir, _ := syscall.Getwd()
	fmt.Printf("args %q\nenv %q\ndir %q\ninput %q\n", os.Args, env, dir, input)
	fmt.Fprintln(os.Stderr, "complaint")
	syscall.Exit(len(os.Args) - 1)
}

// hog touches args[0] MiB and holds them for the time args[1].
func hog(args []string) {
	memory := must(syscall.Mmap(-1, 0, must(strconv.Atoi(args[0]))<<20, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE))
	memory[0] = 1
	time.Sleep(must(time.ParseDuration(args[1])))
}

// rig is a Runner in a folder of its own.
type rig struct {
	*Runner
	t   *testing.T
	env []string
}

func baseEnv() []string { return []string{"PATH=" + bin + ":/usr/bin:/bin", "HOME=/nowhere"} }

func newRig(t *testing.T, c Config) rig {
	t.Helper()
	c.Dir, c.Env = must(filepath.EvalSymlinks(t.TempDir())), append(baseEnv(), c.Env...)
	runner, err := NewRunner(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(runner.Close)
	return rig{runner, t, c.Env}
}

// result is an Outcome with its output read.
type result struct {
	Outcome
	stdout, stderr string
}

func (r rig) runSpec(ctx context.Context, spec Spec) result {
	o := r.Run(ctx, spec)
	defer o.Output.Close()
	output := string(must(o.Output.AppendTo(nil)))
	return result{o, output[:o.Output.Stdout], output[o.Output.Stdout:]}
}

func (r rig) runTask(task schema.Task) result { return r.runSpec(r.t.Context(), Spec{Task: &task}) }
func (r rig) run(command string) result       { return r.runTask(schema.Task{Command: command}) }

// background starts a task, and returns a function that waits for it.
func (r rig) background(ctx context.Context, task schema.Task) func() result {
	done := make(chan result, 1)
	go func() { done <- r.runSpec(ctx, Spec{Task: &task}) }()
	return func() result {
		r.t.Helper()
		select {
		case got := <-done:
			return got
		case <-time.After(patience):
			r.t.Fatalf("%q did not end", task.Command)
			return result{}
		}
	}
}

func (r rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r rig) write(name, content string, mode os.FileMode) {
	check(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	check(os.WriteFile(r.path(name), []byte(content), mode))
}

// pidIn waits for a task to write a process id to a file.
func (r rig) pidIn(name string) (pid int) {
	r.t.Helper()
	eventually(r.t, "a process id in "+name, func() bool {
		text, _ := os.ReadFile(r.path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

// program prepares one of programs to run in the rig's folder.
func (r rig) program(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), filepath.Join(bin, name), args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func (got result) wantSuccess(t *testing.T, stdout string) {
	t.Helper()
	if got.Exit != 0 || got.Ended != Exited || got.Err != nil || got.stdout != stdout {
		t.Errorf("got %v, want success with %q", got, stdout)
	}
}

func (got result) String() string {
	return fmt.Sprintf("{exit %d, signal %d, ended %d, reason %q, error %v, stdout %.300q, stderr %.300q}",
		got.Exit, got.Signal, got.Ended, got.Reason, got.Err, got.stdout, got.stderr)
}

const patience = 30 * time.Second

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func alive(pid int) bool {
	p, ok := readProc(pid)
	return ok && !p.exited()
}

// sleeper is a command that records its process id in a file and sleeps.
func sleeper(file string) string { return fmt.Sprintf(`sh -c 'echo $$ > %s; exec sleep 300'`, file) }

// until is a command that waits for a file to have content.
func until(file string) string { return fmt.Sprintf("until [ -s %s ]; do sleep 0.005; done", file) }
