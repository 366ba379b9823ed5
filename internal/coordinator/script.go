package coordinator

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/producer/intake"
	"salvo/schema"
)

// answerWithin bounds the wait for a worker to say what it runs, or to give a cancelled task back.
const answerWithin = 5 * time.Second

// Scripted is a started job, for the script that makes its tasks as it goes. Each start of such a job
// begins with all earlier tasks removed, and the script restores those whose results it still wants.
// Its methods are safe for concurrent use.
type Scripted struct {
	Dir      *jobdir.Dir
	Journal  *jobdir.Journal
	Intake   *intake.Intake
	Blobs    *os.File
	LogEnd   int64           // where the rows of this start begin
	Logged   <-chan struct{} // rows have been added to the log
	Previous *roaring.Bitmap // the tasks that counted for the job before this start

	j *job
}

// checkScriptDir keeps a script from removing the tasks of some other job.
func (j *job) checkScriptDir() error {
	if last, _ := j.journal.Count(); last > 0 && !j.dir.HasBlobs() {
		return fmt.Errorf("%s is a job that no script has made: choose another directory", j.config.Dir)
	}
	return nil
}

// openForScript takes the place of checkChanges: the script itself tells which results still hold.
func (j *job) openForScript(context.Context) error {
	if j.config.Script == nil {
		return nil
	} else if err := j.checkScriptDir(); err != nil {
		return err
	}
	blobs, err := j.dir.OpenBlobs()
	if err != nil {
		return err
	}
	j.files = append(j.files, blobs)
	previous := roaring.AndNot(roaring.Or(j.journal.IDs()), j.settings.Clone().Removed)
	j.settings.Removed = roaring.Or(j.journal.IDs())
	j.recordChanges(jobdir.Environment{}, j.config.environment())
	j.logged = make(chan struct{}, 1)
	j.scripted = &Scripted{Dir: j.dir, Journal: j.journal, Blobs: blobs, Logged: j.logged, Previous: previous, j: j}
	return nil
}

func (j *job) startScript() {
	if s := j.scripted; s != nil {
		s.Intake, s.LogEnd = j.intake, j.collector.End()
		j.config.Script(s)
	}
}

// Status returns that of a task's final row, or "" while it has none.
func (s *Scripted) Status(id uint32) (status schema.Status) {
	s.j.collector.Tally(func(t *tally.Tally) { status = t.Status(id) })
	return status
}

// Begun returns those of the tasks that a worker runs, or has run and not yet reported.
func (s *Scripted) Begun(ids *roaring.Bitmap) *roaring.Bitmap {
	j, begun := s.j, roaring.New()
	ctx, cancel := context.WithTimeout(j.collecting.ctx, answerWithin)
	defer cancel()
	for _, holder := range j.ledger.Backlog(j.roster.Workers()).Holders {
		for query, more := (schema.ActivityQuery{}), holder.IDs.Intersects(ids); more; {
			page, err := broker.Activity.Ask(ctx, j.broker.Conn, holder.Worker, query)
			if more = page.More; err != nil {
				begun.Or(holder.IDs)
			}
			for _, attempt := range page.Attempts {
				begun.Add(uint32(attempt.ID))
				query.After = attempt.ID
			}
		}
	}
	return roaring.And(begun, ids)
}

// CancelWaiting cancels those of the tasks that have not begun, and returns the ones that get no other end.
// Unlike salvo cancel it saves nothing, since it waits for their rows.
func (s *Scripted) CancelWaiting(ids *roaring.Bitmap) *roaring.Bitmap {
	j, cancelled := s.j, roaring.New()
	ids = roaring.AndNot(ids, s.Begun(ids))
	j.collector.Tally(func(t *tally.Tally) { ids.AndNot(t.DoneIDs()) })
	if workers := j.ledger.Cancel(ids); len(workers) > 0 {
		j.broker.Nudge(workers...)
	}
	for id := range roaring.Values(ids) {
		status := s.Status(id)
		for wait := time.Duration(0); status == "" && j.stopMode() == schema.Work; status = s.Status(id) {
			wait = min(wait+100*time.Microsecond, tickEvery)
			time.Sleep(wait)
		}
		if status == "" || status == schema.Cancelled || status == schema.Skipped {
			cancelled.Add(id)
		}
	}
	return cancelled
}

// Fail stops the job, and gives the error as the reason.
func (s *Scripted) Fail(err error) { s.j.stop(schema.Stop, err.Error()) }
