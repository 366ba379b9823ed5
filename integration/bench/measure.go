package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"salvo/integration/harness"
)

// writeTasks writes a file of n lines, counting from 1.
func writeTasks(path string, n int, line func(int) string) {
	file := must(os.Create(path))
	writeLines(file, n, line)
	check(file.Sync()) // or the job's own syncs would pay for it
	check(file.Close())
}

func writeLines(w io.Writer, n int, line func(int) string) {
	out := bufio.NewWriterSize(w, 1<<16)
	for i := 1; i <= n; i++ {
		must(out.WriteString(line(i)))
		check(out.WriteByte('\n'))
	}
	check(out.Flush())
}

func echo(i int) string { return "/bin/echo " + strconv.Itoa(i) }

// process is a command being measured.
type process struct {
	*exec.Cmd
	stderr  bytes.Buffer
	began   time.Time
	ended   chan struct{}
	seconds float64
}

func command(args ...string) *process {
	p := &process{Cmd: exec.Command(args[0], args[1:]...), ended: make(chan struct{})}
	p.Stderr = &p.stderr
	return p
}

func (p *process) start() *process {
	p.began = time.Now()
	check(p.Start())
	go func() {
		_ = p.Wait() // ProcessState tells
		p.seconds = time.Since(p.began).Seconds()
		close(p.ended)
	}()
	return p
}

// wait returns the seconds that the process took to exit with a code.
func (p *process) wait(code int) float64 {
	if <-p.ended; p.ProcessState.ExitCode() != code {
		panic(fmt.Sprintf("%v: %v\n%s", p.Args, p.ProcessState, &p.stderr))
	}
	return p.seconds
}

// peak follows the process to its end, and returns its highest resident size in
// MB. The size that wait4 gives has this program's own as its floor.
func (p *process) peak(every time.Duration, also func()) (mb float64) {
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)) // it may have ended
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			mb = must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) * 1024 / 1e6
		}
		if also != nil {
			also()
		}
		select {
		case <-p.ended:
			return mb
		case <-time.After(every):
		}
	}
}

// status is the part of salvo status --json that benchmarks read.
type status struct {
	Success int
	Workers []struct{ State string }
}

func (b *bench) status(job string) (s status) {
	if text, err := exec.Command(b.salvo, "status", job, "--json").Output(); err == nil {
		check(json.Unmarshal(text, &s))
	}
	return s
}

// verify makes sure that a job did all its work, and removes it.
func (b *bench) verify(job string, tasks int) {
	if got := b.status(job).Success; got != tasks {
		panic(fmt.Sprintf("%d of %d tasks succeeded", got, tasks))
	}
	check(os.RemoveAll(job))
}

func (b *bench) awaitWorkers(job string, n int) {
	await(func() bool { return len(b.status(job).Workers) >= n })
}

func await(holds func() bool) {
	if !harness.Await(holds) {
		panic("waited in vain")
	}
}

func folderMB(path string) (mb float64) {
	_ = filepath.Walk(path, func(_ string, info os.FileInfo, err error) error {
		if err == nil { // its files come and go
			mb += float64(info.Size()) / 1e6
		}
		return nil
	})
	return mb
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// ratios returns the median of a over b, round by round.
func ratios(a, b []float64) float64 {
	each := make([]float64, len(a))
	for i := range a {
		each[i] = a[i] / b[i]
	}
	return median(each)
}
