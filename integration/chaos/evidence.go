package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salvo/integration/harness"
)

// The files of a round, in its folder.
const (
	marksFile   = "marks"
	accountFile = "account.json"
	keptJob     = "job"    // the job directory as the round left it
	outputFile  = "output" // what salvo output printed
)

// account is what the campaign did and saw in one round.
type account struct {
	Faults     []string             // those that hit
	Offered    map[string]plan      // by name: all tasks that Salvo was shown
	Accepted   map[string]bool      // of those, the file's, and the ones whose add exited with 0
	Seen       map[string]bool      // rows that the log held while no coordinator ran
	Torn       map[string]bool      // of those, the ones that the campaign destroyed
	Unsettled  map[string]time.Time // when it first destroyed a final row of a task
	Replays    []replay
	Freezes    []freeze
	OutOfTouch map[int]bool // workers whose coordinator ended or was replaced, or whose connection stalled
	Left       []harness.Process
	Mishaps    []string // where a command did not act as documented
}

// replay is a request to run tasks again.
type replay struct {
	At       time.Time
	Tasks    map[string]int // by name, the replay number of the final row that each had
	Accepted bool           // a live job answered it
}

// freeze is a time at which a worker process had just been stopped.
type freeze struct {
	Worker, Slots int
	At            time.Time
}

func newAccount() account {
	return account{
		Offered: map[string]plan{}, Accepted: map[string]bool{}, Seen: map[string]bool{}, Torn: map[string]bool{},
		Unsettled: map[string]time.Time{}, OutOfTouch: map[int]bool{},
	}
}

// evidence is all that the checker goes by.
type evidence struct {
	account
	marks        []mark
	log          string
	pack, output []byte
}

func readEvidence(dir string) (e evidence, err error) {
	read := func(name ...string) []byte {
		data, readErr := os.ReadFile(filepath.Join(dir, filepath.Join(name...)))
		err = errors.Join(err, readErr)
		return data
	}
	e.log, e.pack, e.output = string(read(keptJob, "task.log")), read(keptJob, "output.pack"), read(outputFile)
	for line := range strings.Lines(string(read(marksFile))) {
		if m := (mark{}); json.Unmarshal([]byte(line), &m) == nil {
			e.marks = append(e.marks, m)
		}
	}
	text := read(accountFile)
	if err == nil {
		err = json.Unmarshal(text, &e.account)
	}
	return e, err
}

// row is a whole line of a task log.
type row struct {
	harness.Row
	line  string
	place int // among the rows
}

func (r row) final() bool { return r.Row["final"] == "yes" }

func (r row) succeeded() bool { return r.Row["status"] == "success" }

func (r row) skipped() bool { return r.Row["status"] == "skipped" }

// blamed reports whether the task has failed because its worker kept dying.
func (r row) blamed() bool {
	return r.Row["status"] == "failure" && strings.Contains(r.Row["reason"], "worker died") && r.Number("attempt") >= crashesToBlame
}

// outputEnd returns where the row's output ends in the pack.
func (r row) outputEnd() int {
	return r.Number("output_at") + r.Number("stdout_bytes") + r.Number("stderr_bytes")
}

// parseLog sorts the lines that contain part into rows and wreckage.
func parseLog(text, part string) (rows []row, wrecked []string) {
	header, text, _ := strings.Cut(text, "\n")
	columns := strings.Split(header, "\t")
	for line := range strings.Lines(text) {
		if !strings.Contains(line, part) {
			continue
		}
		body, whole := strings.CutSuffix(line, "\n")
		cells := strings.Split(body, "\t")
		if !whole || len(cells) != len(columns) || strings.ContainsRune(line, 0) {
			wrecked = append(wrecked, line)
			continue
		}
		r := row{make(harness.Row, len(cells)), line, len(rows)}
		for i, cell := range cells {
			r.Row[columns[i]] = cell
		}
		rows = append(rows, r)
	}
	return rows, wrecked
}
