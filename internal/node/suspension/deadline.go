package suspension

import (
	"context"
	"sync"
	"time"
)

// Deadline is the end of a walltime. A suspension puts it off at once, so that nothing
// stops on the old one while the scheduler is being asked. The zero value is no deadline.
type Deadline struct {
	mu  sync.Mutex
	end Moment
}

// Set replaces the deadline. The zero time means none.
func (d *Deadline) Set(end time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.end = At(end)
}

// Time returns the deadline, or the zero time.
func (d *Deadline) Time() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.end.Time()
}

// Follow takes the deadline from ask after each suspension and each value of also,
// until ctx is done. Schedulers differ in whether they stop a suspended job's clock, so
// theirs is the last word. If ask fails, the deadline stays.
func (d *Deadline) Follow(ctx context.Context, also <-chan time.Time, ask func(context.Context) (time.Time, error)) {
	for _, resumed := look(); ; {
		select {
		case <-ctx.Done():
			return
		case <-also:
		case <-resumed:
		}
		var before time.Duration
		before, resumed = look()
		// An answer from before another suspension is out of date, and resumed is closed by then.
		if end, err := ask(ctx); err == nil && Total() == before {
			d.Set(end)
		}
	}
}
