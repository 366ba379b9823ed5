package collector

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"

	"golang.org/x/sync/errgroup"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// These bound the reports that one sync covers.
const (
	groupBytes    = 1 << 20
	groupAttempts = 16 << 10
)

// Config gives a collector the files of a job whose lock is held.
type Config struct {
	Files   tally.Files
	Lock    *jobdir.Lock
	Journal *jobdir.Journal
	// These are as from tally.Recover. The caller closes the log.
	Log   *tasklog.Writer
	Tally *tally.Tally
}

// Collector is safe for concurrent use, but Salvage comes before Run.
type Collector struct {
	config Config
	log    *tasklog.Writer
	// A report that names marker as gone comes from Flush.
	marker  string
	flushed chan struct{}
	failed  chan error   // of Store
	saved   tasklog.Mark // of the rows in the snapshot; only Save uses it

	uploads uploads

	mu    sync.Mutex
	tally *tally.Tally
	mark  tasklog.Mark // of the rows in tally
}

// New returns a collector that carries on at the end of the log.
func New(config Config) *Collector {
	return &Collector{
		config: config, log: config.Log, tally: config.Tally, mark: config.Log.Mark(),
		marker: rand.Text(), flushed: make(chan struct{}, 1), failed: make(chan error, 1),
	}
}

// Tally calls use with the fold of all rows that are on disk. It holds up the log.
func (c *Collector) Tally(use func(*tally.Tally)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use(c.tally)
}

// Check fails if the job's lock has gone, or one of its files was removed or cut
// short, as by a user who frees a full disk.
func (c *Collector) Check() error {
	if err := c.config.Lock.Check(); err != nil {
		return err
	}
	var journal errgroup.Group // a file server answers all in one round trip
	journal.Go(c.config.Journal.Check)
	return cmp.Or(c.log.Check(), journal.Wait())
}

// End returns the offset in the log at which the next row will start.
func (c *Collector) End() int64 { return c.log.Mark().Offset }

// Hooks lets the rest of a job follow the log. They must not block.
type Hooks struct {
	Decided   func([]ledger.Row) // before they are written
	Committed func([]ledger.Row)
}

// Run collects until ctx is done, or something cannot be written.
func (c *Collector) Run(ctx context.Context, b *broker.Broker, l *ledger.Ledger, hooks Hooks) error {
	group, ctx := errgroup.WithContext(ctx)
	reports := make(chan broker.Received, 64)
	group.Go(func() error { return b.Reports(ctx, reports) })
	group.Go(func() error {
		g := commitGroup{collector: c, ledger: l, hooks: hooks}
		for {
			select {
			case <-ctx.Done():
				return nil
			case err := <-c.failed:
				return err
			case report := <-reports:
				g.take(report)
			case <-l.RowsDue:
			}
			for len(reports) > 0 && g.bytes < groupBytes && g.read < groupAttempts {
				g.take(<-reports)
			}
			if err := g.commit(); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

// Flush returns once Run has logged all that the result stream holds now.
func (c *Collector) Flush(ctx context.Context, b *broker.Broker) error {
	if err := b.Report(ctx, &schema.Report{Gone: c.marker}); err != nil {
		return err
	}
	select {
	case <-c.flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Save writes the tally's snapshot, which spares readers the log. One goroutine
// at a time may call it. The log is held up only while the tally is encoded.
func (c *Collector) Save() error {
	c.mu.Lock()
	mark := c.mark
	if mark == c.saved || mark.Rows == 0 {
		c.mu.Unlock()
		return nil
	}
	snapshot, err := c.tally.Snapshot(mark)
	c.mu.Unlock()
	if err == nil {
		err = snapshot.Save(c.config.Files.Fence, c.config.Files.Summary)
	}
	if err == nil {
		c.saved = mark
	}
	return err
}
