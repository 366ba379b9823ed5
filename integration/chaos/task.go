package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// plannedExit is the exit code of an attempt that is meant to fail.
const plannedExit = 7

// mark is what a task says of itself, when it starts and when it has ended.
type mark struct {
	Name    string
	Attempt int
	Nonce   string // tells this run from every other
	Parent  int
	At      time.Time
	Final   finalRow `json:",omitzero"` // the task's last in the log, as this run started
	Ended   bool     // all its output is written, and it is about to exit
	Exit    int

	place int // in the file of marks, which orders them without a clock
}

// finalRow has the numbers of such a row. It is zero for none.
type finalRow struct{ Attempt, Replay int }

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
func output(p conduct, nonce string) (stdout, stderr []byte) {
	start := p.Name + " " + nonce + " "
	stdout = make([]byte, 0, p.Bytes+2*len(start))
	for line := int64(0); len(stdout) <= p.Bytes; line++ {
		stdout = append(strconv.AppendInt(append(stdout, start...), line, 10), '\n')
	}
	return stdout, []byte("end of " + nonce)
}

func beTask(args []string) (err error) {
	var p conduct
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
	if m.Final, err = lastFinalRow(p.Name); err != nil {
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

// lastFinalRow looks in the log itself, so no clock decides what came first.
func lastFinalRow(name string) (last finalRow, err error) {
	file, err := os.Open(taskLog)
	if err != nil {
		return last, err
	}
	defer file.Close()
	// Every task does this, so it keeps only the header and its own rows.
	var text []byte
	for lines, cell := bufio.NewReaderSize(file, 32<<10), []byte("\t"+name+"\t"); !errors.Is(err, io.EOF); {
		var line []byte
		if line, err = lines.ReadSlice('\n'); err != nil && !errors.Is(err, io.EOF) {
			return last, err
		}
		if text == nil || bytes.Contains(line, cell) {
			text = append(text, line...)
		}
	}
	rows, _ := parseLog(string(text), "")
	for _, r := range rows {
		if r.Row["name"] == name && r.final() {
			last = finalRow{r.Number("attempt"), r.Number("replay")}
		}
	}
	return last, nil
}
