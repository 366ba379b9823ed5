package cli

import (
	"cmp"
	"context"
	"io"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/spf13/pflag"

	"salvo/internal/live"
	"salvo/internal/store/query"
	"salvo/internal/units"
	"salvo/schema"
)

func (s *selection) list(ctx context.Context) (*live.List, error) {
	return live.Job{Dir: s.dir, Log: query.New(s.dir.Files()), Defaults: storedDefaults}.List(ctx, s.query)
}

// storedDefaults returns what a job's stored flags give its tasks.
func storedDefaults(stored map[string][]string) schema.Task {
	var defaults defaultFlags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	defaults.register(flags)
	_ = repeatFlags(flags, stored, nil) // the start that stored them has checked them
	task, _ := defaults.task()
	return task
}

// printTasks lists each task as it is now.
func (a *App) printTasks(ctx context.Context, rows *selection, flags tasksFlags) error {
	list, err := rows.list(ctx)
	if err != nil {
		return err
	}
	defer list.Close()
	var listed, unfinished uint64
	if err := a.toStdout(func(out io.Writer) error {
		w, err := a.newTaskWriter(out, flags, list.Unfinished() || live.NamesState(rows.query.Filter))
		if err != nil {
			return err
		}
		return cmp.Or(list.Each(ctx, func(r *schema.Result, now *schema.Now) error {
			if listed++; now != nil {
				unfinished++
			}
			return w.write(r, now)
		}), w.flush())
	}); err != nil {
		return err
	}
	switch forPeople := !flags.json && !flags.csv; {
	case forPeople && listed == 0 && !rows.query.Filter.IsZero():
		a.sayf("no task matches")
	case !forPeople && unfinished > 0 && !live.NamesState(rows.query.Filter):
		a.sayf("this list has %s that did not end yet, as running or waiting; --ended lists only what has", units.Counted(unfinished, "task"))
	}
	if list.Superseded > 0 {
		a.sayf("this list lacks %s that matched in the last attempt and will run again; --ended lists those attempts", units.Counted(list.Superseded, "task"))
	}
	if list.Unread > 0 {
		a.sayf("this list lacks %s that the job has yet to read from its input", units.Counted(list.Unread, "task"))
	}
	if list.Silent {
		a.sayf("warning: the job does not answer, so tasks that run cannot be told from those that wait")
	}
	return nil
}

// idsNow returns the tasks that the filter selects as they are now.
func (s *selection) idsNow(ctx context.Context) (*roaring.Bitmap, error) {
	list, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	ids := roaring.New()
	return ids, list.Each(ctx, func(r *schema.Result, _ *schema.Now) error {
		ids.Add(uint32(r.ID))
		return nil
	})
}

// followTasks lists the tasks that have ended, and then each further one as it does.
func (a *App) followTasks(ctx context.Context, job string, filter schema.Filter, flags tasksFlags) error {
	waiter, err := a.newWaiter(ctx, job, filter)
	if err != nil {
		return err
	}
	var o live.Outcome
	if err := a.toStdout(func(out io.Writer) error {
		w, err := a.newTaskWriter(out, flags, false)
		if err == nil {
			o, err = waiter.Rows(ctx, filter, flags.attempts, w.writeRow, func() error { return cmp.Or(w.flush(), flush(out)) })
		}
		return err
	}); err != nil {
		return err
	} else if !o.Ended() {
		return a.stoppedFirst(o)
	} else if o.IDs != nil && o.IDs.IsEmpty() {
		a.sayf("no task matches")
	}
	return nil
}
