//go:build browser

// Package browser tests the dashboard and the report in headless Chromium,
// against the real binary and real jobs.
package browser

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience bounds each wait. Nothing is expected to take near as long.
const patience = 30 * time.Second

var (
	salvo   string          // the binary
	browser context.Context // of the one Chromium, in which each test opens a tab
)

func TestMain(m *testing.M) {
	if err := setUpAndRun(m); err != nil {
		log.Fatal(err)
	}
}

func setUpAndRun(m *testing.M) error {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		return fmt.Errorf("these tests need Chromium (Debian's package is chromium): %w", err)
	}
	dir, err := os.MkdirTemp("", "salvo-browser")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	salvo = filepath.Join(dir, "salvo")
	if output, err := exec.Command("go", "build", "-o", salvo, "salvo/cmd/salvo").CombinedOutput(); err != nil {
		return fmt.Errorf("build salvo: %w\n%s", err, output)
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.StartTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)...)
	defer release()
	var quit context.CancelFunc
	browser, quit = chromedp.NewContext(allocator)
	defer quit()
	if err := chromedp.Do(browser); err != nil {
		return fmt.Errorf("start Chromium: %w", err)
	}
	_ = flag.Set("test.parallel", "4") // the tests mostly wait; a flag on the command line still wins
	m.Run()
	return nil
}

// job is a folder with a task file.
type job struct {
	t      *testing.T
	folder string
	file   string
	// remote says that the job runs under a scheduler, and that its page is reached through a tunnel.
	remote bool
}

func newJob(t *testing.T, file string, tasks ...string) *job {
	t.Parallel()
	j := &job{t: t, folder: t.TempDir(), file: file}
	j.write(file, strings.Join(tasks, "\n")+"\n")
	return j
}

// gate is a task that runs until the test makes a file of that name.
func gate(name string) string { return fmt.Sprintf("until [ -e %s ]; do sleep 0.05; done", name) }

func (j *job) path(name string) string { return filepath.Join(j.folder, name) }

func (j *job) write(name, text string) {
	j.t.Helper()
	if err := os.WriteFile(j.path(name), []byte(text), 0o644); err != nil {
		j.t.Fatal(err)
	}
}

// process is a salvo command on the job. It is told to stop when the test ends.
type process struct {
	*exec.Cmd
	t        *testing.T
	stdout   *bufio.Reader
	messages strings.Builder
}

func (j *job) start(command string, flags ...string) *process {
	j.t.Helper()
	p := &process{Cmd: exec.CommandContext(j.t.Context(), salvo, append([]string{command, j.file}, flags...)...), t: j.t}
	p.Dir, p.Stderr, p.WaitDelay = j.folder, &p.messages, patience
	p.Env = j.environment(command)
	p.Cancel = func() error { return p.Process.Signal(syscall.SIGTERM) }
	stdout, err := p.StdoutPipe()
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		j.t.Fatal(err)
	}
	p.stdout = bufio.NewReader(stdout)
	j.t.Cleanup(func() {
		if _ = p.Wait(); j.t.Failed() {
			j.t.Logf("salvo %s said:\n%s", command, &p.messages)
		}
	})
	return p
}

func (p *process) exits(code int) {
	p.t.Helper()
	defer time.AfterFunc(patience, func() { _ = p.Process.Kill() }).Stop()
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		p.t.Fatalf("%v: %v, want exit %d", p.Args[1:], err, code)
	}
}

// run starts the job, and returns once its directory exists.
func (j *job) run(flags ...string) *process {
	j.t.Helper()
	p := j.start("run", append(flags, "-j", "2")...)
	eventually(j.t, func() error {
		_, err := os.Stat(j.path(j.file + ".salvo/run.json"))
		return err
	})
	return p
}

// web starts a dashboard and returns its URL.
func (j *job) web() (string, *process) {
	j.t.Helper()
	p := j.start("web")
	url, err := p.stdout.ReadString('\n')
	if err != nil {
		j.t.Fatal("salvo web printed no URL: ", err)
	}
	if url = strings.TrimSpace(url); j.remote {
		url = j.tunnel(url)
	}
	return url, p
}

// report writes a report and returns its URL.
func (j *job) report() string {
	j.t.Helper()
	j.start("report", "-o", "report.html").exits(0)
	return "file://" + j.path("report.html")
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for giveUp := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(giveUp) {
			t.Fatal(err)
		}
	}
}
