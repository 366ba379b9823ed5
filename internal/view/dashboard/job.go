package dashboard

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"salvo/internal/live"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// Source names the job to show.
type Source struct {
	Dir  *jobdir.Dir
	Name string // as the user would type it
	// Run gives what the task log does not tell. Calls do not overlap.
	Run func(context.Context) (schema.Run, error)
	// Defaults is as in live.Job.
	Defaults func(flags map[string][]string) schema.Task
}

// job reads a job directory, whichever coordinators come and go. It is safe
// for concurrent use.
type job struct {
	Source
	log  *query.Log
	path string // of Dir, from the root, so that the page's commands work wherever they are pasted

	asking sync.Mutex // held around Run

	mu      sync.Mutex
	tally   *tally.Tally
	counted fs.FileInfo // the task log just before the tally was loaded
}

func newJob(source Source) *job {
	path, _ := filepath.Abs(source.Dir.Path) // it fails only if the current folder is gone
	return &job{Source: source, log: query.New(source.Dir.Files()), path: cmp.Or(path, source.Dir.Path)}
}

func (j *job) scope() (tally.Scope, error) {
	settings, err := j.Dir.Settings()
	return settings.Scope(), err
}

// withTally lends out the current tally. A page left open on a job at rest
// reads no rows.
func (j *job) withTally(use func(*tally.Tally) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	scope, err := j.scope()
	if err != nil {
		return err
	}
	info, err := os.Stat(j.Dir.Files().Log)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if os.SameFile(info, j.counted) && info.Size() == j.counted.Size() && info.ModTime().Equal(j.counted.ModTime()) {
		j.tally.SetScope(scope)
		return use(j.tally)
	}
	t, err := tally.Load(j.Dir.Files(), scope)
	if err != nil {
		return err
	}
	j.tally, j.counted = t, info
	return use(t)
}

func (j *job) run(ctx context.Context) (schema.Run, error) {
	j.asking.Lock()
	defer j.asking.Unlock()
	return j.Run(ctx)
}

func (j *job) overview(ctx context.Context) (o overview, err error) {
	run, err := j.run(ctx)
	if err != nil {
		return o, err
	}
	err = j.withTally(func(t *tally.Tally) error {
		o = newOverview(terminal.NewStatus(j.path, run, t), j.Name)
		return nil
	})
	return o, err
}

// taskPage is one page of the table of tasks.
type taskPage struct {
	Tasks []task `json:"tasks"`
	More  bool   `json:"more"`
	Total uint64 `json:"total,omitzero"` // of all pages; 0 if only reading them would tell
}

// tasks returns a page of the tasks that match q, and that are in a group: allFailed, retrying, or "" for any.
func (j *job) tasks(ctx context.Context, q query.Query, group string) (taskPage, error) {
	page := taskPage{Tasks: []task{}}
	scope, err := j.scope()
	if err != nil {
		return page, err
	}
	err = j.withTally(func(t *tally.Tally) error {
		// As in the counts, a task that is to run again has not failed.
		if group == retrying {
			q.Among = t.RetryingIDs()
		} else if group == allFailed || len(q.Filter.Statuses) > 0 && !slices.ContainsFunc(q.Filter.Statuses, isNoFinalFailure) {
			q.Among = t.FailedIDs()
		}
		ids, exact, err := t.Candidates(q.Filter)
		if err == nil && exact && q.Search == "" && q.Named == nil {
			page.Total = ids.AndCardinality(cmp.Or(q.Among, ids))
		}
		return err
	})
	if err != nil {
		return page, err
	}
	if group != allFailed {
		if now, needed, err := j.unfinishedPage(ctx, q); needed {
			return now, err
		}
	}
	page.More, err = j.log.Page(ctx, scope, q, func(r *schema.Result) {
		t := newTask(r, tableRoom)
		t.Next = whatFollows(r, scope)
		page.Tasks = append(page.Tasks, t)
	})
	if !page.More && len(page.Tasks) > 0 {
		page.Total = uint64(q.Offset + len(page.Tasks))
	}
	return page, err
}

func isNoFinalFailure(s schema.Status) bool {
	return s == schema.Success || s == schema.Interrupted || s == schema.Lost || slices.Contains(live.States(), s)
}

const attemptsShown = 20

var errNoRow = errors.New("the task log has no such attempt yet")

// attempt returns one row of a task, its last if number is 0, and a list of
// its latest attempts.
func (j *job) attempt(ctx context.Context, id uint64, number int) (row schema.Result, latest []attempt, err error) {
	q := query.Query{Filter: schema.Filter{IDs: []schema.Range{{First: id, Last: id}}}, Attempts: true}
	err = j.log.Each(ctx, tally.Scope{}, q, func(r *schema.Result) error {
		if number == 0 || r.Attempt == number {
			row = *r
		}
		latest = append(latest, attempt{r.Attempt, r.Status, terminal.AttemptTitle(r.Status, r.Exit, r.Signal)})
		return nil
	})
	if err == nil && row.ID == 0 {
		err = errNoRow
	}
	return row, latest[max(0, len(latest)-attemptsShown):], err
}
