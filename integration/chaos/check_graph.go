package main

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"
)

// edge says that a task waits for an earlier one.
type edge struct {
	parent  string
	success bool // its end is not enough
}

// drawEdges puts the tasks that have rows in the job's order, and finds what each waits for.
func (c *checker) drawEdges() {
	var input, added []string
	for name := range c.rows {
		if p, offered := c.Offered[name]; p.Added {
			added = append(added, name)
		} else if offered {
			input = append(input, name)
		}
	}
	byID := func(a, b string) int { return cmp.Compare(c.rows[a][0].Number("id"), c.rows[b][0].Number("id")) }
	slices.SortFunc(input, byID)
	slices.SortFunc(added, byID)
	c.order, c.edges = slices.Concat(input, added), map[string][]edge{}
	var above []edge
	for i, name := range c.order {
		p := c.Offered[name]
		if i == len(input) || p.Barrier { // a barrier in the input holds no added task
			above = nil
		}
		for k := 0; k < i && p.Barrier; k++ {
			above = append(above, edge{parent: c.order[k]})
		}
		c.edges[name] = slices.Clip(above)
		for k, pattern := range slices.Concat(p.DependsOn, p.DependsOnEnd) {
			for _, earlier := range c.order[:i] {
				if must(path.Match(pattern, earlier)) {
					c.edges[name] = append(c.edges[name], edge{earlier, k < len(p.DependsOn)})
				}
			}
		}
	}
}

// findReopened works out from when each task may run again after a final row: since a replay asked
// for it or for an ancestor, or since the campaign destroyed an ancestor's row.
func (c *checker) findReopened() {
	c.reopened = map[string]time.Time{}
	note := func(name string, at time.Time) {
		if since := c.reopened[name]; !at.IsZero() && (since.IsZero() || at.Before(since)) {
			c.reopened[name] = at
		}
	}
	for _, asked := range c.Replays {
		for name := range asked.Tasks {
			note(name, asked.At)
		}
	}
	for _, name := range c.order {
		for _, e := range c.edges[name] {
			note(name, c.reopened[e.parent])
			note(name, c.Unsettled[e.parent])
		}
	}
}

// inLaterReplay reports whether a run that found a final row was rightly asked for all the same.
func (c *checker) inLaterReplay(m mark) bool {
	since, rows := c.reopened[m.Name], c.rows[m.Name]
	return !since.IsZero() && since.Before(m.At) && m.Attempt > m.Final.Attempt &&
		len(rows) > 0 && rows[len(rows)-1].Number("replay") > m.Final.Replay
}

// checkReplays demands that each task of an accepted replay has a row from it, or from a later one.
func (c *checker) checkReplays() {
	for _, asked := range c.Replays {
		for _, name := range slices.Sorted(maps.Keys(asked.Tasks)) {
			if rows := c.rows[name]; asked.Accepted && len(rows) > 0 && rows[len(rows)-1].Number("replay") <= asked.Tasks[name] {
				c.violate(replayRuns, "%s has no row from the replay at %s", name, clock(asked.At))
			}
		}
	}
}

// everHad reports whether a task has a row of some kind, or had one that the campaign destroyed.
func (c *checker) everHad(name string, kind func(row) bool) bool {
	return slices.ContainsFunc(c.rows[name], kind) || slices.ContainsFunc(c.torn[name], kind)
}

// checkStarts holds every run against the marks of its parents, even a run that left no row. Only
// for a parent that ended without running to its end is the log's word taken.
func (c *checker) checkStarts(name string) {
	if len(c.started[name]) == 0 {
		return
	}
	first := c.started[name][0]
	for _, e := range c.edges[name] {
		if !slices.ContainsFunc(c.ended[e.parent], func(m mark) bool { return m.place < first.place && (m.Exit == 0 || !e.success) }) &&
			(e.success || !c.everHad(e.parent, func(r row) bool { return r.skipped() || r.blamed() })) {
			c.violate(parentsFirst, "%s started at %s, before %s", name, clock(first.At), e.parent)
		}
	}
}

func (c *checker) checkSkips(name string) {
	rows, hindered, everHindered := c.rows[name], false, false
	for _, e := range c.edges[name] {
		if of := c.rows[e.parent]; e.success {
			hindered = hindered || !of[len(of)-1].succeeded()
			everHindered = everHindered || c.everHad(e.parent, func(r row) bool { return r.final() && !r.succeeded() })
		}
	}
	if last := rows[len(rows)-1]; last.skipped() != hindered {
		c.violate(trueSkip, "%s ends as %s, and whether a parent has not succeeded is %v", name, last.Row["status"], hindered)
	} else if !everHindered && slices.ContainsFunc(rows, row.skipped) {
		c.violate(trueSkip, "%s was once skipped, though no parent ever failed", name)
	}
}

// checkFreshness compares the runs that the last rows tell of. A parent that did not run to its end
// has no mark of that, so its row must stand first in the log.
func (c *checker) checkFreshness(name string) {
	last := c.rows[name][len(c.rows[name])-1]
	own, ran := c.runOf[last.line]
	for i := 0; ran && i < len(c.edges[name]); i++ {
		parent := c.edges[name][i].parent
		theirs := c.rows[parent][len(c.rows[parent])-1]
		if end, ran := c.runOf[theirs.line]; ran && end.place > c.startOf[own.Nonce].place || !ran && theirs.place > last.place {
			c.violate(noneStale, "attempt %d of %s is older than attempt %d of %s", own.Attempt, name, theirs.Number("attempt"), parent)
		}
	}
}

// checkLicences adds up what is held as each run starts. A run that was killed has left no mark of its
// end, and counts only at its start. One that has no row is excused if its worker was out of touch.
func (c *checker) checkLicences() {
	recorded, ends, adrift := map[string]bool{}, map[string]bool{}, maps.Clone(c.OutOfTouch)
	for _, m := range c.runOf {
		recorded[m.Nonce] = true
	}
	for _, m := range c.marks {
		ends[m.Nonce] = ends[m.Nonce] || m.Ended
	}
	for _, f := range c.Freezes {
		adrift[f.Worker] = true
	}
	held := 0
	for _, m := range c.marks {
		switch wants := c.Offered[m.Name].Licences; {
		case wants == 0, !recorded[m.Nonce] && adrift[m.Parent]:
		case m.Ended:
			held -= wants
		default:
			if held+wants > licences {
				c.violate(notOverdrawn, "%s started at %s with %d licences, while others held %d of the %d", m.Name, clock(m.At), wants, held, licences)
			}
			if ends[m.Nonce] {
				held += wants
			}
		}
	}
}
