package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// plannedExit is the exit code of an attempt that is meant to fail.
const plannedExit = 7

// plan says what one task does.
type plan struct {
	Name           string
	Cores, Retries int
	Millis         int  // of sleep, between the two halves of its output
	Bytes          int  // of output, about
	FailUntil      int  // the last attempt that fails
	Litter         bool // it leaves a process behind
	Shell          bool // its line needs bash
}

func (p plan) doomed() bool { return p.FailUntil > p.Retries }

// maxTime is 0, for none, if the task is long.
func (p plan) maxTime() time.Duration {
	if p.Millis > int(workerTimeout.Milliseconds()) {
		return 0
	}
	return maxTime
}

// drawPlans makes count tasks. A run of them may be instant, so that
// assignments grow and workers fetch ahead.
func drawPlans(random *mathrand.Rand, prefix string, count int) []plan {
	plans, instant := make([]plan, count), random.IntN(4) == 0
	for i := range plans {
		p := plan{Name: fmt.Sprint(prefix, ".", i), Cores: 1, Bytes: random.IntN(600), Shell: random.IntN(8) == 0}
		if !instant {
			p.Millis = random.IntN(200)
		}
		switch n := random.IntN(200); {
		case n < 14:
			p.Retries = 1 + random.IntN(2)
			p.FailUntil = p.Retries
		case n < 18:
			p.Retries, p.FailUntil = random.IntN(2), 1<<30
		case n < 30:
			p.Cores = 2 + random.IntN(localSlots-1)
		case n < 36:
			p.Bytes = 70_000 + random.IntN(300_000) // too much to travel with its result
		case n < 42:
			p.Litter = true
		case n < 43:
			p.Millis = int(3 * workerTimeout.Milliseconds() / 2)
		}
		plans[i] = p
	}
	return plans
}

// taskLines returns the plans as a task file.
func taskLines(self string, plans []plan) string {
	var text strings.Builder
	for _, p := range plans {
		spec, _ := json.Marshal(p) // it cannot fail
		fmt.Fprintf(&text, "name=%s cores=%d retries=%d maxtime=%g env=GOMAXPROCS=1 cmd='%s' task '%s'", p.Name, p.Cores, p.Retries, p.maxTime().Seconds(), self, spec)
		if p.Shell {
			text.WriteString(" && true")
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// mark is what a task says of itself, when it starts and when it has ended.
type mark struct {
	Name    string
	Attempt int
	Nonce   string // tells this run from every other
	Parent  int
	At      time.Time
	Late    bool // the task log already had the task's final row
	Ended   bool // all its output is written, and it is about to exit
	Exit    int
}

func (m mark) write() error {
	file, err := os.OpenFile(marksFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	m.At = time.Now()
	line, err := json.Marshal(m)
	// The newline comes first too, lest a mark that a kill cut short spoil the next.
	_, writeErr := fmt.Fprintf(file, "\n%s\n", line)
	return errors.Join(err, writeErr, file.Close())
}

// output returns the stdout and stderr of one run. No two runs have the same.
func output(p plan, nonce string) (stdout, stderr []byte) {
	start := p.Name + " " + nonce + " "
	stdout = make([]byte, 0, p.Bytes+2*len(start))
	for line := int64(0); len(stdout) <= p.Bytes; line++ {
		stdout = append(strconv.AppendInt(append(stdout, start...), line, 10), '\n')
	}
	return stdout, []byte("end of " + nonce)
}

func beTask(args []string) (err error) {
	var p plan
	if err := json.Unmarshal([]byte(args[0]), &p); err != nil {
		return err
	}
	m := mark{Name: p.Name, Nonce: rand.Text(), Parent: os.Getppid()}
	if m.Attempt, err = strconv.Atoi(os.Getenv("SALVO_ATTEMPT")); err != nil {
		return err
	}
	if p.Shell {
		m.Parent = parentOf(m.Parent)
	}
	if m.Late, err = hasFinalRow(p.Name); err != nil {
		return err
	}
	if err := m.write(); err != nil {
		return err
	}
	if p.Litter {
		litter := exec.Command(os.Args[0], "litter")
		litter.SysProcAttr = &syscall.SysProcAttr{Setsid: p.Bytes%2 == 0}
		if err := litter.Start(); err != nil {
			return err
		}
	}
	stdout, stderr := output(p, m.Nonce)
	os.Stdout.Write(stdout[:len(stdout)/2]) // like many programs, it does not look whether this worked
	time.Sleep(time.Duration(p.Millis) * time.Millisecond)
	os.Stdout.Write(stdout[len(stdout)/2:])
	os.Stderr.Write(stderr)
	if m.Ended = true; m.Attempt <= p.FailUntil {
		m.Exit = plannedExit
	}
	if err := m.write(); err != nil {
		return err
	}
	os.Exit(m.Exit)
	return nil
}

func beLitter([]string) error {
	time.Sleep(roundLimit)
	return errors.New("nothing ended a process that a task left behind")
}

func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // empty if it has been killed
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 {
		parent, _ = strconv.Atoi(fields[1])
	}
	return parent
}

// hasFinalRow looks in the log itself, so no clock decides what came first.
func hasFinalRow(name string) (bool, error) {
	file, err := os.Open(taskLog)
	if err != nil {
		return false, err
	}
	defer file.Close()
	// Every task does this, so it keeps only the header and its own rows.
	var text []byte
	for lines, cell := bufio.NewReaderSize(file, 32<<10), []byte("\t"+name+"\t"); !errors.Is(err, io.EOF); {
		var line []byte
		if line, err = lines.ReadSlice('\n'); err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		if text == nil || bytes.Contains(line, cell) {
			text = append(text, line...)
		}
	}
	rows, _ := parseLog(string(text), "")
	return slices.ContainsFunc(rows, func(r row) bool { return r.Row["name"] == name && r.final() }), nil
}
