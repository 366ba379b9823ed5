package live

import (
	"context"
	"errors"
	"io"
	"time"

	"salvo/internal/client"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Audience takes what a Follower finds. After an error the Follower calls it no more.
type Audience interface {
	io.Writer
	// Begins comes before the output of each attempt.
	Begins(attempt int, host string) error
	// Cut stands for bytes that the output limit has dropped.
	Cut(bytes int64) error
	// Ends comes after the output of an attempt that has a row.
	Ends(row *schema.Result, last bool) error
	// CaughtUp says that nothing more is there for now.
	CaughtUp() error
}

// Follower passes on one stream of one task as it is written. It asks for each piece once the last has
// been taken, so a slow Audience holds up no task, and nothing piles up.
type Follower struct {
	Patience
	ID     uint64
	Stderr bool
	To     Audience

	tap  Tap
	next int // the first attempt that has no row
	seen seen
}

// Run follows the task from its present attempt, or its last if it has ended, to its end. It gives
// client.ErrStopped if the job will get no further.
func (f *Follower) Run(ctx context.Context) error {
	f.tap.Dir = f.Dir
	defer f.tap.Close()
	mark, err := client.LogEnd(f.Dir)
	if err != nil {
		return err
	}
	if ended, err := f.findPlace(ctx); ended || err != nil {
		return err
	}
	for quiet := time.Now(); ; {
		_, live, goesOn, err := f.look(ctx)
		if err != nil {
			return err
		}
		reading := time.Now()
		if mark, err = scanAfter(f.Dir, mark, f.takeRow); errors.Is(err, errEnded) {
			return nil
		} else if err != nil {
			return err
		} else if !goesOn {
			return client.ErrStopped
		}
		took, before := time.Since(reading), f.seen.at
		if live {
			err = f.drain(ctx)
		}
		if f.seen.at != before {
			quiet = time.Now()
		}
		if err == nil {
			err = f.To.CaughtUp()
		}
		if err == nil {
			err = pause(ctx, time.Second+min(time.Since(quiet), 2*time.Second), took)
		}
		if err != nil {
			return err
		}
	}
}

var errEnded = errors.New("the task has ended")

// findPlace passes over the attempts that are over, unless the last of them has ended the task.
func (f *Follower) findPlace(ctx context.Context) (ended bool, err error) {
	q := query.Query{Filter: schema.Filter{IDs: []schema.Range{{First: f.ID, Last: f.ID}}}}
	err = query.New(f.Dir.Files()).Each(ctx, tally.Scope{}, q, func(r *schema.Result) error {
		last, err := f.isLast(r)
		if f.next = r.Attempt + 1; last {
			f.next, ended = r.Attempt, true
			return f.takeRow(r)
		}
		return err
	})
	if errors.Is(err, errEnded) {
		err = nil
	}
	return ended, err
}

func (f *Follower) isLast(r *schema.Result) (bool, error) {
	settings, err := f.Dir.Settings()
	return err == nil && settings.Scope().Settles(r), err
}

// drain passes on what the task's worker has. It returns now and then even if that is endless, so that the log is read.
func (f *Follower) drain(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < 2*time.Second; {
		piece, host, err := f.tap.Peek(ctx, schema.Peek{ID: f.ID, Stderr: f.Stderr, From: f.seen.at})
		if err != nil && f.Dir.Live() && !client.IsStarting(err) {
			f.SayOnce("cannot reach the job, so the output comes when the attempt has ended: " + err.Error())
		}
		// A later attempt must wait until the row of this one has been read.
		if piece.Attempt == 0 || piece.Attempt != max(f.next, 1) {
			return nil
		}
		if asked := f.seen.at; !piece.Start.Equal(f.seen.start) {
			if err := f.begin(piece.Attempt, piece.Start, host); err != nil {
				return err
			} else if asked != 0 {
				continue
			}
		}
		if piece.At > f.seen.at {
			if err := f.To.Cut(piece.At - f.seen.at); err != nil {
				return err
			}
		}
		f.seen.add(piece)
		if _, err := f.To.Write(piece.Data); err != nil || len(piece.Data) == 0 || f.seen.at >= piece.Written[f.stream()] {
			return err
		}
	}
	return nil
}

func (f *Follower) stream() int {
	if f.Stderr {
		return 1
	}
	return 0
}

func (f *Follower) begin(attempt int, start time.Time, host string) error {
	f.seen = seen{start: start}
	return f.To.Begins(attempt, host)
}

// takeRow passes on the rest of an attempt from the job's files. It gives errEnded after the task's last.
func (f *Follower) takeRow(r *schema.Result) error {
	if r.ID != f.ID || r.Attempt < f.next {
		return nil
	}
	// The log has times in milliseconds. An attempt that is lost has the time of that, and no output.
	if same := r.Start.UnixMilli() == f.seen.start.UnixMilli(); !same && (f.seen.start.IsZero() || r.Status != schema.Lost) {
		if err := f.begin(r.Attempt, r.Start, r.Host); err != nil {
			return err
		}
	}
	pack := tasklog.NewPack(f.Dir.Files().Pack)
	defer pack.Close()
	if err := f.seen.passRest(f.To, pack, r, f.stream()); err != nil {
		return err
	}
	last, err := f.isLast(r)
	if f.next, f.seen = r.Attempt+1, (seen{}); err == nil {
		err = f.To.Ends(r, last)
	}
	if err == nil && last {
		return errEnded
	}
	return err
}
