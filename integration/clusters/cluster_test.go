//go:build clusters

// Package clusters runs Salvo under real schedulers, each on hosts made of
// namespaces. It needs root on Debian, and installs the packages that it lacks.
package clusters

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"salvo/integration/harness"
	"salvo/internal/cluster/scheduler"
)

// patience bounds every wait. It is generous, because several clusters share the machine.
const patience = 120 * time.Second

var (
	top     string // holds the binary and every cluster; open to HTCondor's user
	sources string // this folder
	scripts string // those shipped to users
)

func TestMain(m *testing.M) {
	status, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

func runTests(m *testing.M) (status int, err error) {
	if os.Geteuid() != 0 {
		return 1, errors.New("the test clusters need root, to make namespaces")
	}
	syscall.Umask(0)
	if sources, err = os.Getwd(); err != nil {
		return 1, err
	}
	scripts = filepath.Join(sources, "..", "..", "scripts")
	if top, err = os.MkdirTemp("", "salvo-clusters-"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(top)
	if err := os.Chmod(top, 0o755); err != nil {
		return 1, err
	}
	if _, err := harness.Build(filepath.Join(top, "bin")); err != nil {
		return 1, err
	}
	// The tests mostly wait for schedulers, so more may run at once than there are cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		return 1, err
	}
	return m.Run(), nil
}

// cluster is a running test cluster.
type cluster struct {
	script string
	home   string
	login  string // the host that commands run on
	env    []string
}

// up starts a cluster for this test alone, which then runs beside the others.
func up(t *testing.T, name string) *cluster {
	t.Parallel()
	home, err := os.MkdirTemp(top, "")
	must(t, err)
	must(t, os.Chmod(home, 0o755))
	c := &cluster{script: filepath.Join(sources, name+".sh"), home: home, login: "login"}
	if name == "htcondor" {
		c.login = "pool"
	}
	env := append(os.Environ(), "TESTBED_HOME="+home, "TESTBED_SCHEDULING=batch_sched_delay=0,sched_interval=1,bf_interval=1")

	// The cluster goes down when this pipe closes, so also if the tests are killed.
	watch := exec.Command("bash", "-c", `cat; exec "$0" down`, c.script)
	watch.Env, watch.SysProcAttr = env, &syscall.SysProcAttr{Setsid: true}
	pipe, err := watch.StdinPipe()
	must(t, err)
	must(t, watch.Start())
	t.Cleanup(func() { must(t, errors.Join(pipe.Close(), watch.Wait())) })

	var log bytes.Buffer
	start := exec.Command("bash", "-ec", `exports=$(umask 022; "$0" up); eval "$exports"; env -0`, c.script)
	start.Env, start.Stderr = env, &log
	exported, err := start.Output()
	if err != nil {
		t.Fatalf("%s up: %v\n%s", c.script, err, &log)
	}
	c.env = strings.Split(strings.TrimSuffix(string(exported), "\x00"), "\x00")
	path := strings.Join([]string{filepath.Join(top, "bin"), scheduler.Environ(c.env).Get("PATH"), scripts}, ":")
	c.env = append(c.env, "PATH="+path, "SCRIPTS="+scripts, "SALVO_SITE=none", "SALVO_LISTEN=")
	return c
}

// story runs a subtest in a folder of its own. A failure ends the cluster's
// stories, since it may leave the nodes taken.
func (c *cluster) story(t *testing.T, name string, tell func(*testing.T, *user)) {
	passed := t.Run(name, func(t *testing.T) {
		dir, err := os.MkdirTemp(c.home, "")
		must(t, err)
		must(t, os.Chmod(dir, 0o777))
		u := &user{cluster: c, t: t, dir: dir, job: "tasks.txt.salvo"}
		t.Cleanup(u.showLogsOnFailure)
		tell(t, u)
	})
	if !passed {
		t.FailNow()
	}
}

// user types commands on a cluster's login host.
type user struct {
	*cluster
	t   *testing.T
	dir string
	job string // the job directory, relative to dir
}

func (u *user) command(ctx context.Context, host, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, u.script, "on", host, "bash", "-ec", script)
	cmd.Dir, cmd.WaitDelay = u.dir, time.Second
	cmd.Env = append(slices.Clip(u.env), "HOME="+u.dir, "PWD="+u.dir, "JOB="+u.job)
	return cmd
}

// try runs a script, in which $JOB is the job directory and $SCRIPTS has the shipped scripts.
func (u *user) try(script string) (stdout, stderr string, status int) {
	u.t.Helper()
	return u.tryOn(u.login, script)
}

func (u *user) tryOn(host, script string) (stdout, stderr string, status int) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var out, complaints strings.Builder
	cmd := u.command(ctx, host, script)
	cmd.Stdout, cmd.Stderr = &out, &complaints
	if err := cmd.Run(); ctx.Err() != nil || cmd.ProcessState == nil {
		u.t.Fatalf("%s: %v\n%s", script, errors.Join(ctx.Err(), err), &complaints)
	}
	return strings.TrimSpace(out.String()), complaints.String(), cmd.ProcessState.ExitCode()
}

// sh runs a script that must succeed, and returns its stdout.
func (u *user) sh(script string) string {
	u.t.Helper()
	return u.on(u.login, script)
}

func (u *user) on(host, script string) string {
	u.t.Helper()
	stdout, stderr, status := u.tryOn(host, script)
	if status != 0 {
		u.t.Fatalf("%s: exit %d\n%s\n%s", script, status, stdout, stderr)
	}
	return stdout
}

// start runs a script in the background, with its messages in run.log.
func (u *user) start(host, script string) (wait func() (status int)) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	u.t.Cleanup(cancel)
	cmd := u.command(ctx, host, "exec >>run.log 2>&1; "+script)
	must(u.t, cmd.Start())
	return func() int {
		_ = cmd.Wait() // its status tells
		return cmd.ProcessState.ExitCode()
	}
}

func (u *user) write(name, text string) {
	u.t.Helper()
	must(u.t, os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o777))
}

// read returns "" for a file that is not there yet.
func (u *user) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(text)
}

func (u *user) await(what string, done func() bool) {
	u.t.Helper()
	for limit := time.Now().Add(patience); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(limit) {
			u.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// awaitSilence waits until a listing of the scheduler's queue is empty.
func (u *user) awaitSilence(listing string) {
	u.t.Helper()
	u.await(listing+" to print nothing", func() bool { return u.sh(listing) == "" })
}

func (u *user) showLogsOnFailure() {
	if !u.t.Failed() {
		return
	}
	_ = filepath.WalkDir(u.dir, func(path string, _ os.DirEntry, _ error) error {
		if name := filepath.Base(path); strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".out") {
			text, _ := os.ReadFile(path)
			u.t.Logf("%s:\n%s", path, text[max(len(text)-3000, 0):])
		}
		return nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func readShipped(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(scripts, name))
	must(t, err)
	return string(text)
}
