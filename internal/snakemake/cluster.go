package snakemake

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/client"
	"salvo/internal/input/taskfile"
	"salvo/internal/live"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/schema"
)

// State is an answer that Snakemake takes from a status command.
type State string

// The states. Running covers a task that waits.
const (
	Running State = "running"
	Success State = "success"
	Failed  State = "failed"
)

// markLength is how much of a job's UID an id carries, so that it cannot mean a task of a later job in the same place.
const markLength = 8

var errOtherJob = errors.New("it is of an earlier job in this place")

// Cluster is a job, as Snakemake sees it.
type Cluster struct {
	live.Patience
}

// Submit adds a task that runs a job script in the current folder, and returns its id for Snakemake.
func (c *Cluster) Submit(ctx context.Context, script string) (string, error) {
	folder, err := client.TaskFolder("")
	if err != nil {
		return "", err
	}
	task, err := readScript(script, folder)
	if err != nil {
		return "", err
	}
	if err := c.supersede(ctx, schema.Filter{Labels: task.Labels}); err != nil {
		return "", err
	}
	// Without Env the adder never takes this for the repeat of a task's earlier add.
	adder := client.Adder{Dir: c.Dir, Folder: folder}
	defer adder.Close()
	ids, err := adder.AddInOrder(ctx, []schema.Line{{Number: 1, Text: taskfile.Format(&task)}})
	if err != nil {
		return "", err
	}
	settings, err := c.Dir.Settings()
	return fmt.Sprintf("%d-%.*s", ids[0], markLength, settings.UID), err
}

// supersede ends the tasks that a killed Snakemake has left, and that would write the same files as a new one.
// It waits for a job that is queued.
func (c *Cluster) supersede(ctx context.Context, same schema.Filter) error {
	for {
		if err := c.AwaitLive(ctx); err != nil {
			return err
		}
		answer, err := client.Steer(ctx, c.Dir, schema.Request{Verb: schema.VerbCancel, Filter: same})
		if errors.Is(err, client.ErrNotLive) {
			continue
		} else if err != nil || answer.Tasks == 0 {
			return err
		}
		waiter := live.Waiter{Patience: c.Patience, Filter: same}
		_, err = waiter.Wait(ctx, func(o live.Outcome) (bool, error) { return o.Left == 0, nil })
		return err
	}
}

// Status tells how a task stands. With Failed it returns the task's last row, or says why it has none.
// It waits for a job that is queued, so that thousands of questions do not each reach the scheduler.
func (c *Cluster) Status(ctx context.Context, given string) (state State, row *schema.Result, err error) {
	id, err := c.parseID(given)
	if errors.Is(err, errOtherJob) {
		c.Say("%v", err)
		return Failed, nil, nil
	} else if err != nil {
		return "", nil, err
	}
	c.NoRestart()
	stopped := c.AwaitLive(ctx)
	if stopped != nil && !errors.Is(stopped, client.ErrNotLive) {
		return "", nil, stopped
	}
	if state, row, err = c.outcome(ctx, id); err != nil || state != Running {
		return state, row, err
	}
	if stopped != nil {
		c.Say("the job stopped before task %d had ended", id)
	} else {
		lacking, err := c.lacking(ctx, id)
		if err != nil || lacking == "" {
			return Running, nil, err
		}
		c.Say("task %d needs %s, and the job has none. Lower the rule's request, as with --max-threads or --set-resources", id, lacking)
	}
	return Failed, nil, client.CancelTasks(ctx, c.Dir, roaring.BitmapOf(id)) // Snakemake gives it up, so it must never run
}

// lacking names the worker that a task waits for, if none is to be expected. An open job would wait for one
// until its walltime is over.
func (c *Cluster) lacking(ctx context.Context, id uint32) (worker string, err error) {
	if run, err := client.Run(ctx, c.Dir); err != nil || !run.Unfit {
		return "", err
	}
	waiting := schema.Filter{IDs: []schema.Range{{First: uint64(id), Last: uint64(id)}}, Statuses: []schema.Status{schema.TaskWaiting}}
	list, err := live.Job{Dir: c.Dir, Log: query.New(c.Dir.Files())}.List(ctx, query.Query{Filter: waiting})
	if err != nil {
		return "", err
	}
	defer list.Close()
	err = list.Each(ctx, func(_ *schema.Result, now *schema.Now) error {
		if now.Kind == schema.ForWorker {
			worker = now.Text
		}
		return nil
	})
	return worker, err
}

func (c *Cluster) outcome(ctx context.Context, id uint32) (state State, row *schema.Result, err error) {
	settings, err := c.Dir.Settings()
	if err != nil {
		return "", nil, err
	}
	t, err := tally.Load(c.Dir.Files(), settings.Scope())
	switch {
	case err != nil:
		return "", nil, err
	case !t.DoneIDs().Contains(id):
		return Running, nil, nil
	case !t.FailedIDs().Contains(id):
		return Success, nil, nil
	}
	err = query.New(c.Dir.Files()).Each(ctx, settings.Scope(), query.Query{Among: roaring.BitmapOf(id)}, func(r *schema.Result) error {
		row = new(*r)
		return nil
	})
	return Failed, row, err
}

// Cancel ends those of the tasks that have not ended.
func (c *Cluster) Cancel(ctx context.Context, given []string) error {
	ids := roaring.New()
	for _, one := range given {
		if id, err := c.parseID(one); err == nil {
			ids.Add(id)
		} else if !errors.Is(err, errOtherJob) {
			return err
		}
	}
	return client.CancelTasks(ctx, c.Dir, ids)
}

func (c *Cluster) parseID(given string) (uint32, error) {
	number, mark, _ := strings.Cut(given, "-")
	id, err := strconv.ParseUint(number, 10, 32)
	if err != nil || id == 0 || len(mark) != markLength {
		return 0, fmt.Errorf("%q is not an id that salvo snakemake submit has printed", given)
	}
	settings, err := c.Dir.Settings()
	if err == nil && !strings.HasPrefix(settings.UID, mark) {
		err = fmt.Errorf("task %s: %w", given, errOtherJob)
	}
	return uint32(id), err
}
