package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"
)

// rule is one thing that must be true of every job.
type rule string

const (
	oneFinalState rule = "every accepted task ends with one final state"
	oneRow        rule = "no attempt has two rows"
	trueSuccess   rule = "no success is recorded for what did not run"
	trueFailure   rule = "no fault is charged to a task"
	noRerun       rule = "nothing runs again after its final row, short of a replay"
	rowsLast      rule = "the log is whole and keeps its rows"
	wholeOutput   rule = "output is whole"
	noProcess     rule = "no process is left"
	parentsFirst  rule = "no task starts before its parents have succeeded"
	trueSkip      rule = "a task is skipped exactly when an ancestor has not succeeded"
	noneStale     rule = "no result is stale"
	replayRuns    rule = "an accepted replay runs its tasks"
	notOverdrawn  rule = "no resource is overdrawn"
	carriesOn     rule = "the job carries on as documented"
)

// crashesToBlame is how many of its attempts must see their worker die before
// Salvo may fail a task for it.
const crashesToBlame = 5

type violation struct {
	rule   rule
	detail string
}

type checker struct {
	evidence
	started, ended map[string][]mark // by task
	rows, torn     map[string][]row  // by task
	startOf        map[string]mark   // by nonce
	runOf          map[string]mark   // by the line of a row, the end of the run that it tells of
	order          []string
	edges          map[string][]edge
	reopened       map[string]time.Time
	found          []violation
}

func (c *checker) violate(broken rule, format string, args ...any) {
	c.found = append(c.found, violation{broken, fmt.Sprintf(format, args...)})
}

// check compares a finished job's log with what its tasks and the campaign saw.
func check(e evidence) []violation {
	c := checker{evidence: e, started: map[string][]mark{}, ended: map[string][]mark{}, startOf: map[string]mark{}, runOf: map[string]mark{}}
	for _, mishap := range e.Mishaps {
		c.violate(carriesOn, "%s", mishap)
	}
	for _, p := range e.Left {
		c.violate(noProcess, "process %d is %q", p.PID, p.Args)
	}
	rows, wrecked := parseLog(e.log, "")
	header, _, _ := strings.Cut(e.log, "\n")
	torn, _ := parseLog(header+"\n"+strings.Join(slices.Collect(maps.Keys(e.Torn)), ""), "")
	c.rows, c.torn = byName(rows), byName(torn)
	c.drawEdges()
	c.findReopened()
	c.checkMarks()
	c.checkLog(rows, wrecked)
	for _, name := range slices.Sorted(maps.Keys(e.Offered)) {
		if e.Accepted[name] || len(c.rows[name]) > 0 || len(c.ended[name]) > 0 {
			c.checkTask(e.Offered[name], c.rows[name])
		}
	}
	for _, name := range c.order {
		c.checkStarts(name)
		c.checkSkips(name)
		c.checkFreshness(name)
	}
	c.checkReplays()
	c.checkLicences()
	c.checkJoinedOutput(rows)
	return c.found
}

func byName(rows []row) map[string][]row {
	tasks := map[string][]row{}
	for _, r := range rows {
		tasks[r.Row["name"]] = append(tasks[r.Row["name"]], r)
	}
	return tasks
}

// checkMarks forgives a frozen worker one late start for each slot that had no
// running task: it may have been frozen after deciding to start one there.
func (c *checker) checkMarks() {
	excuses := map[int]int{}
	for _, f := range c.Freezes {
		excuses[f.Worker] += f.Slots
	}
	for place, m := range c.marks {
		if m.place = place; !m.Ended {
			c.startOf[m.Nonce], c.started[m.Name] = m, append(c.started[m.Name], m)
			continue
		}
		c.ended[m.Name] = append(c.ended[m.Name], m)
		for _, f := range c.Freezes {
			if f.Worker == m.Parent && c.startOf[m.Nonce].At.Before(f.At) && m.At.After(f.At) {
				excuses[f.Worker] -= c.Offered[m.Name].Cores
			}
		}
	}
	for _, m := range c.marks {
		if m.Final != (finalRow{}) && !m.Ended && !c.inLaterReplay(m) {
			if excuses[m.Parent]--; excuses[m.Parent] < 0 {
				c.violate(noRerun, "%s started attempt %d at %s", m.Name, m.Attempt, clock(m.At))
			}
		}
	}
}

func (c *checker) checkLog(rows []row, wrecked []string) {
	for _, line := range wrecked {
		c.violate(rowsLast, "%.80q is no row", line)
	}
	lines, attempts, names := map[string]bool{}, map[[2]string]bool{}, map[string]string{}
	for _, r := range rows {
		id, name := r.Row["id"], r.Row["name"]
		attempt := [2]string{id, r.Row["attempt"]}
		if attempts[attempt] {
			c.violate(oneRow, "%s has two for attempt %s", name, attempt[1])
		}
		if _, offered := c.Offered[name]; !offered {
			c.violate(trueSuccess, "nobody asked for the task %q", name)
		}
		if other, taken := names[id]; taken && other != name {
			c.violate(oneFinalState, "%s and %s share the id %s", other, name, id)
		}
		lines[r.line], attempts[attempt], names[id] = true, true, name
	}
	for _, line := range slices.Sorted(maps.Keys(c.Seen)) {
		if !lines[line] && !c.Torn[line] {
			c.violate(rowsLast, "the row %.80q has gone", line)
		}
	}
}

func (c *checker) checkTask(p plan, rows []row) {
	failures := 0 // since the last replay
	for i, r := range rows {
		switch {
		case i > 0 && r.Number("replay") > rows[i-1].Number("replay"):
			failures = 0
		case i > 0 && rows[i-1].final():
			c.violate(oneFinalState, "%s has a row after the final one of attempt %d", p.Name, rows[i-1].Number("attempt"))
		}
		if r.Number("replay") > 0 && c.reopened[p.Name].IsZero() {
			c.violate(noRerun, "%s is in replay %d, which asked neither for it nor for an ancestor", p.Name, r.Number("replay"))
		}
		if r.Row["id"] != rows[0].Row["id"] {
			c.violate(oneFinalState, "%s was taken in twice, as %s and %s", p.Name, rows[0].Row["id"], r.Row["id"])
		}
		c.checkStreams(p, r)
		switch status := r.Row["status"]; {
		case status == "success":
			c.checkRun(p, r, 0, trueSuccess)
		case r.blamed(), r.skipped() && r.final():
		case status == "failure":
			c.checkRun(p, r, plannedExit, trueFailure)
			if failures++; failures > p.Retries+1 || r.final() && (!p.mayFail() || r.Number("retry") != p.Retries) {
				c.violate(trueFailure, "%s may have %d retries, but failure %d is %.80q", p.Name, p.Retries, failures, r.line)
			}
		case r.final() || status != "lost" && status != "interrupted":
			c.violate(trueFailure, "%s is %s: %s", p.Name, status, r.Row["reason"])
		}
	}
	if len(rows) == 0 || !rows[len(rows)-1].final() {
		c.violate(oneFinalState, "%s has %d rows, and no final one at their end", p.Name, len(rows))
	}
}

// checkRun looks for the run that a row tells of. After a crash several may
// have had its attempt number.
func (c *checker) checkRun(p plan, r row, exit int, ran rule) {
	found := false
	for _, m := range c.ended[p.Name] {
		if m.Attempt == r.Number("attempt") && m.Exit == exit && r.Number("exit") == exit {
			stdout, stderr := output(p.conduct, m.Nonce)
			if found = true; len(stdout) == r.Number("stdout_bytes") && bytes.Equal(c.outputOf(r), append(stdout, stderr...)) {
				c.runOf[r.line] = m
				return
			}
		}
	}
	if found {
		c.violate(wholeOutput, "attempt %d of %s wrote something else than the pack holds", r.Number("attempt"), p.Name)
	} else {
		c.violate(ran, "attempt %d of %s never ended as in %.80q", r.Number("attempt"), p.Name, r.line)
	}
}

// checkStreams holds the output of any row against its checksums. Even an attempt that
// was cut short has nothing but the beginning of what one of its runs wrote.
func (c *checker) checkStreams(p plan, r row) {
	stdout, stderr := c.streamsOf(r)
	for column, stream := range map[string][]byte{"stdout_crc32": stdout, "stderr_crc32": stderr} {
		sum := ""
		if len(stream) > 0 {
			sum = fmt.Sprint(crc32.ChecksumIEEE(stream))
		}
		if r.Row[column] != sum {
			c.violate(wholeOutput, "attempt %d of %s has the %s %q, and its output %q", r.Number("attempt"), p.Name, column, r.Row[column], sum)
		}
	}
	if len(stdout) > 0 && !slices.ContainsFunc(c.started[p.Name], func(m mark) bool {
		whole, _ := output(p.conduct, m.Nonce)
		return m.Attempt == r.Number("attempt") && bytes.HasPrefix(whole, stdout)
	}) {
		c.violate(wholeOutput, "attempt %d of %s did not write its stdout %.80q", r.Number("attempt"), p.Name, stdout)
	}
}

func (c *checker) streamsOf(r row) (stdout, stderr []byte) {
	both := c.outputOf(r)
	split := min(len(both), max(r.Number("stdout_bytes"), 0))
	return both[:split], both[split:]
}

func (c *checker) outputOf(r row) []byte {
	if at, end := r.Number("output_at"), r.outputEnd(); 0 <= at && at <= end && end <= len(c.pack) {
		return c.pack[at:end]
	}
	return nil
}

func (c *checker) checkJoinedOutput(rows []row) {
	stdouts := map[int][]byte{}
	for _, r := range rows {
		stdouts[r.Number("id")], _ = c.streamsOf(r)
	}
	var want []byte
	for _, id := range slices.Sorted(maps.Keys(stdouts)) {
		want = append(want, stdouts[id]...)
	}
	if !bytes.Equal(c.output, want) {
		c.violate(wholeOutput, "salvo output printed %d bytes, which are not the %d of the last attempts", len(c.output), len(want))
	}
}
