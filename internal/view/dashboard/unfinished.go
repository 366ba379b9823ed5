package dashboard

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/live"
	"salvo/internal/printed"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// unfinishedPage returns a page that may have tasks which run or wait. It reports false, and
// no page, if the task log alone answers the query.
func (j *job) unfinishedPage(ctx context.Context, q query.Query) (page taskPage, needed bool, err error) {
	list, err := live.Job{Dir: j.Dir, Log: j.log, Defaults: j.Defaults}.List(ctx, q)
	if err != nil {
		return page, true, err
	}
	defer list.Close()
	if page.Tasks = []task{}; !list.Unfinished() && !live.NamesState(q.Filter) {
		return page, false, nil
	} else if !list.Unfinished() {
		return page, !slices.ContainsFunc(q.Filter.Statuses, func(s schema.Status) bool { return slices.Contains(schema.Statuses(), s) }), nil
	}
	found, err := list.Page(ctx)
	page.More, page.Total = found.More, found.Total
	again := roaring.New()
	for i := range found.Tasks {
		t := &found.Tasks[i]
		if page.Tasks = append(page.Tasks, newTaskNow(t)); t.Status == schema.TaskWaiting && t.Attempt > 1 {
			again.Add(uint32(t.ID))
		}
	}
	if !page.More && len(page.Tasks) > 0 {
		page.Total = uint64(q.Offset + len(page.Tasks))
	}
	if err == nil && !again.IsEmpty() {
		err = j.tellLastAttempts(ctx, page.Tasks, again)
	}
	return page, true, err
}

// tellLastAttempts shows each of some tasks that wait for another attempt by its last one, which says why.
func (j *job) tellLastAttempts(ctx context.Context, tasks []task, ids *roaring.Bitmap) error {
	scope, err := j.scope()
	if err != nil {
		return err
	}
	return j.log.Each(ctx, tally.Scope{}, query.Query{Among: ids}, func(r *schema.Result) error {
		t := &tasks[slices.IndexFunc(tasks, func(t task) bool { return t.ID == r.ID })]
		if doing := t.Doing; r.Attempt < t.Attempt {
			*t = newTask(r, tableRoom)
			t.Next, t.Doing = cmp.Or(whatFollows(r, scope), string(schema.TaskWaiting)), doing
		}
		return nil
	})
}

func newTaskNow(from *live.Task) task {
	t := newTask(&from.Result, tableRoom)
	if from.Now != nil {
		t.Title, t.Message, t.Doing = string(from.Status), "", clip(terminal.Doing(&from.Result, from.Now), tableRoom.text)
		t.RSS, t.Measured = from.Now.RSS, from.Now.Measured
	}
	return t
}

// unfinished returns a task that runs or waits, and nil for any other.
func (j *job) unfinished(ctx context.Context, id uint64) (found *live.Task, err error) {
	q := query.Query{Filter: schema.Filter{IDs: []schema.Range{{First: id, Last: id}}, Statuses: live.States()}}
	list, err := live.Job{Dir: j.Dir, Log: j.log, Defaults: j.Defaults}.List(ctx, q)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	err = list.Each(ctx, func(r *schema.Result, now *schema.Now) error {
		found = &live.Task{Result: *r, Now: new(*now)}
		return nil
	})
	return found, err
}

// presentDetail describes the attempt that runs or waits, with the end of what it has written so far.
func (j *job) presentDetail(ctx context.Context, t *live.Task) detail {
	d := detail{task: newTaskNow(t)}
	d.Command = clip(t.Command, detailRoom.text)
	if t.Status != schema.TaskRunning {
		return d
	}
	tap := live.Tap{Dir: j.Dir}
	defer tap.Close()
	for i, e := range []*excerpt{&d.Stdout, &d.Stderr} {
		piece, _, _ := tap.Peek(ctx, schema.Peek{ID: t.ID, Stderr: i == 1, From: -detailRoom.output}) // Doing says what is wrong
		if piece.Attempt != t.Attempt {
			d.Unheard = true
			break
		}
		text := string(piece.Data)
		e.Bytes, e.Skipped, e.Tail = piece.Written[i], piece.At, printed.Screen(text[charStart(text, 0):])
	}
	return d
}
