package collector

import (
	"context"
	"time"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/schema"
)

// gathering is the group of reports that the next sync covers.
type gathering struct {
	collector *Collector
	window    *ledger.Window
	hooks     Hooks

	reports []*broker.Received
	bytes   int
	rows    []ledger.Row
}

func (g *gathering) take(report *broker.Received) {
	g.window.Settle(&report.Report, time.Now())
	g.reports, g.bytes = append(g.reports, report), g.bytes+report.Size
}

func (g *gathering) commit() error {
	if g.rows = g.window.TakeRows(g.rows); len(g.rows) > 0 {
		g.hooks.Decided(g.rows)
		if err := g.collector.append(g.rows); err != nil {
			return err
		}
		g.window.Committed(g.rows)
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

// Salvage logs the results that earlier starts left in their result streams,
// so that those tasks need not run again, and returns how many it found. Tasks
// past lastID are left out: a power cut took them from the journal, and their
// ids will be given anew. So is output that was stored but perhaps not synced.
func (c *Collector) Salvage(ctx context.Context, b *broker.Broker, lastID uint64) (int, error) {
	var rows []ledger.Row
	var count, bytes int
	gathered := map[uint64]bool{}
	commit := func() error {
		if len(rows) == 0 {
			return nil
		}
		err := c.append(rows)
		count, rows, bytes = count+len(rows), nil, 0
		clear(gathered)
		return err
	}
	keep := func(report *schema.Report) error {
		for i := range report.Attempts {
			outcome := &report.Attempts[i]
			if gathered[outcome.Result.ID] || bytes > groupBytes {
				if err := commit(); err != nil {
					return err
				}
			}
			if r := &outcome.Result; r.ID <= lastID && !hasStoredOutput(r) && c.isNext(r) {
				rows, gathered[r.ID] = append(rows, ledger.Row{Attempt: outcome}), true
				bytes += len(outcome.Output) + len(r.Command) + len(r.Output)
			}
		}
		return nil
	}
	err := b.Salvage(ctx, keep, commit)
	return count, err
}

// isNext reports whether r is of an attempt that the log lacks.
func (c *Collector) isNext(r *schema.Result) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	attempt, _, _ := c.tally.Next(r.ID)
	return !c.tally.Done(r.ID) && r.Attempt >= attempt
}
