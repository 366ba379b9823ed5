package collector

import (
	"context"
	"io"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Salvage logs the results that earlier starts left in their result streams,
// so that those tasks need not run again, and returns how many it found. taskOf returns the task
// that has an id today, or nil. Format 1 published tasks before they were on disk, so in its store
// an id may be that of another task.
//
// last names the last start. Where tasks depend on others only its results count: a start on another node
// may have made those stale that this node's store still has.
func (c *Collector) Salvage(ctx context.Context, b *broker.Broker, last string, taskOf func(id uint64) (*schema.Task, error)) (int, error) {
	var rows []ledger.Row
	var count, bytes int
	pack := tasklog.NewPack(c.config.Files.Pack)
	defer pack.Close()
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
			attempt := &report.Attempts[i]
			if gathered[attempt.Result.ID] || bytes > groupBytes {
				if err := commit(); err != nil {
					return err
				}
			}
			r := &attempt.Result
			if !c.isNext(r) || hasStoredOutput(r) && !holdsOutput(pack, r) {
				continue
			}
			task, err := taskOf(r.ID)
			if err != nil {
				return err
			}
			// How far a task may grow depends on workers that have yet to join, so it runs again as it was.
			if task != nil && task.Command == r.Command && !ledger.MayGrow(task, r.Status) {
				task.Retry = r.Retry
				if r.Final = ledger.IsFinal(task, r.Status); r.Status == schema.Cancelled && r.Replay < task.Replay {
					ledger.MarkWithdrawn(r)
				}
				rows, gathered[r.ID] = append(rows, ledger.Row{Attempt: attempt}), true
				bytes += len(attempt.Output) + len(r.Command) + len(r.Output)
			}
		}
		return nil
	}
	if !c.config.Journal.Linked() {
		last = ""
	}
	err := b.Salvage(ctx, last, c.config.Lock.Confirm, keep, commit)
	return count, err
}

// holdsOutput reports whether the pack has all that a worker uploaded. It may not have been synced.
func holdsOutput(pack *tasklog.Pack, r *schema.Result) bool {
	for _, s := range []tasklog.Section{tasklog.Stdout(r), tasklog.Stderr(r)} {
		if s.Size > 0 && s.Sum == 0 || pack.Copy(io.Discard, s) != nil {
			return false
		}
	}
	return true
}

// isNext reports whether r is of an attempt that the log lacks.
func (c *Collector) isNext(r *schema.Result) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	attempt, _, _ := c.tally.Next(r.ID)
	return !c.tally.Done(r.ID) && r.Attempt >= attempt
}
