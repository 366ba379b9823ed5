package collector

import (
	"time"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/wake"
	"salvo/schema"
)

// commitGroup is the group of reports that the next sync covers.
type commitGroup struct {
	collector *Collector
	ledger    *ledger.Ledger
	hooks     Hooks

	reports  []broker.Received
	bytes    int
	attempts []schema.Attempt // memory for those of the reports, to which rows point
	read     int              // attempts in the reports
	marked   bool             // one of the reports comes from Flush
	rows     []ledger.Row
}

func (g *commitGroup) take(received broker.Received) {
	report := received.Read(g.attempts[min(g.read, len(g.attempts)):])
	g.ledger.Settle(&report, time.Now())
	g.reports, g.bytes, g.read = append(g.reports, received), g.bytes+received.Size(), g.read+len(report.Attempts)
	g.marked = g.marked || report.Gone == g.collector.marker
}

func (g *commitGroup) commit() error {
	if g.rows = g.ledger.TakeRows(g.rows); len(g.rows) > 0 {
		g.hooks.Decided(g.rows)
		if err := g.collector.append(g.rows); err != nil {
			return err
		}
		g.ledger.Committed(g.rows, time.Now())
	}
	g.hooks.Committed(g.rows)
	for _, report := range g.reports {
		report.Ack()
	}
	if g.marked {
		wake.Up(g.collector.flushed)
	}
	if g.read > len(g.attempts) {
		g.attempts = make([]schema.Attempt, g.read+g.read/4)
	} else {
		clear(g.attempts[:g.read]) // or they would keep their output and their reports alive
	}
	clear(g.reports)
	g.reports, g.bytes, g.read, g.marked = g.reports[:0], 0, 0, false
	return nil
}

// append puts rows on disk after all that they refer to: their tasks in the
// journal, and their output.
func (c *Collector) append(rows []ledger.Row) error {
	if err := c.Check(); err != nil {
		return err
	}
	if err := c.config.Journal.Sync(); err != nil {
		return err
	}
	stored := false
	for _, row := range rows {
		stored = stored || hasStoredOutput(&row.Result)
		c.log.Add(&row.Result, row.Output)
	}
	if stored {
		if err := c.log.SyncOutput(); err != nil {
			return err
		}
	}
	if err := c.log.Commit(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, row := range rows {
		c.tally.Add(&row.Result)
	}
	c.mark = c.log.Mark()
	return nil
}

func hasStoredOutput(r *schema.Result) bool {
	return r.OutputAt != schema.Inline && r.StdoutBytes+r.StderrBytes > 0
}
