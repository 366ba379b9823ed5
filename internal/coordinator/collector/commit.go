package collector

import (
	"time"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/schema"
)

// commitGroup is the group of reports that the next sync covers.
type commitGroup struct {
	collector *Collector
	ledger    *ledger.Ledger
	hooks     Hooks

	reports []*broker.Received
	bytes   int
	rows    []ledger.Row
}

func (g *commitGroup) take(report *broker.Received) {
	g.ledger.Settle(&report.Report, time.Now())
	g.reports, g.bytes = append(g.reports, report), g.bytes+report.Size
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
		marked := report.Gone == g.collector.marker
		if report.Ack(); marked {
			select {
			case g.collector.flushed <- struct{}{}:
			default:
			}
		}
	}
	clear(g.reports)
	g.reports, g.bytes = g.reports[:0], 0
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
