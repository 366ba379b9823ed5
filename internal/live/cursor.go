package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/schema"
)

// The coordinator goes through all blocked tasks for each question about parents. So each question
// is about 16 times as many tasks as the last, up to what fits in any message.
const mostParents = 1 << 18

// cursor gives the tasks of a List that run or wait. A nil cursor has none.
type cursor struct {
	*List
	give  func(*schema.Result, *schema.Now) error
	given uint64 // the last task that matched
	pages *pages

	tasks []schema.Task // the rest of the present page
	waits []schema.Wait // of those
	ended bool          // no page follows

	blocked     *roaring.Bitmap   // whose parents have not been asked for
	parents     map[uint32]uint32 // the answer to the last question
	askedAbout  int
	parentPages func(ids *roaring.Bitmap) *pages

	byLine, byState schema.Filter // the parts of the query that wanted does not stand for

	row    schema.Result
	now    schema.Now
	told   schema.Wait // that reason is for
	reason string
}

func (l *List) newCursor(give func(*schema.Result, *schema.Now) error) *cursor {
	var defaults schema.Task
	if l.job.Defaults != nil {
		defaults = l.job.Defaults(l.settings.Flags)
	}
	c := &cursor{List: l, give: give, blocked: roaring.New(), askedAbout: pageSize / 16}
	f := l.query.Filter
	c.byLine, c.byState = schema.Filter{Names: f.Names, Labels: f.Labels}, schema.Filter{Hosts: f.Hosts, Statuses: f.Statuses}
	c.pages = newPages(l.journal.loader(&l.settings, l.tally, defaults), l.wanted)
	names := l.journal.loader(&l.settings, l.tally, defaults)
	c.parentPages = func(ids *roaring.Bitmap) *pages { return newPages(names, ids) }
	for _, set := range l.present.Sets {
		if set.Kind == schema.ForParent {
			c.blocked.Or(set.IDs)
		}
	}
	c.blocked.And(l.wanted)
	return c
}

// through gives the tasks up to an id.
func (c *cursor) through(ctx context.Context, id uint64) error {
	for c != nil && !c.ended {
		if len(c.tasks) == 0 {
			if err := c.turnPage(ctx); err != nil {
				return err
			}
			continue
		}
		if c.tasks[0].ID > id {
			break
		}
		c.describe(&c.tasks[0], c.waits[0])
		if c.tasks, c.waits = c.tasks[1:], c.waits[1:]; c.byState.Match(&c.row) {
			c.given = c.row.ID
			if err := c.give(&c.row, &c.now); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cursor) turnPage(ctx context.Context) (err error) {
	c.tasks, err = c.pages.next(ctx)
	if c.ended = len(c.tasks) == 0; c.ended {
		return err
	}
	if named := c.query.Named; named != nil || !c.byLine.IsZero() {
		c.tasks = slices.DeleteFunc(c.tasks, func(t schema.Task) bool { return !selects(c.byLine, &t) || named != nil && !named(t.Name) })
	}
	if c.waits = slices.Repeat([]schema.Wait{c.present.Rest}, len(c.tasks)); len(c.tasks) == 0 || c.noReasons {
		return nil
	}
	first, last := c.tasks[0].ID, c.tasks[len(c.tasks)-1].ID
	for _, set := range c.present.Sets {
		if !set.IDs.IntersectsWithInterval(first, last+1) {
			continue
		}
		for i := range c.tasks {
			if set.IDs.Contains(uint32(c.tasks[i].ID)) {
				c.waits[i] = set.Wait
			}
		}
	}
	return c.nameParents(ctx)
}

func selects(f schema.Filter, task *schema.Task) bool {
	return f.Match(&schema.Result{ID: task.ID, Name: task.Name, Labels: task.Labels})
}

// nameParents puts in the waits of this page which parent each task waits for, where the job tells.
func (c *cursor) nameParents(ctx context.Context) error {
	parents, wanted := make([]uint32, len(c.tasks)), roaring.New()
	for i := range c.tasks {
		if id := uint32(c.tasks[i].ID); c.waits[i].Kind == schema.ForParent {
			if c.blocked.Contains(id) {
				c.askParents(ctx, id)
			}
			if parents[i] = c.parents[id]; parents[i] != 0 && uint64(parents[i]) <= c.journal.last {
				wanted.Add(parents[i])
			}
		}
	}
	texts := map[uint32]string{}
	for pages := c.parentPages(wanted); ; {
		tasks, err := pages.next(ctx)
		if err != nil {
			return err
		} else if len(tasks) == 0 {
			break
		}
		for i := range tasks {
			texts[uint32(tasks[i].ID)] = fmt.Sprintf("%s (task %d)", tasks[i].Name, tasks[i].ID)
		}
	}
	for i, parent := range parents {
		c.waits[i].Text = cmp.Or(texts[parent], c.waits[i].Text)
	}
	return nil
}

// askParents asks about the blocked tasks from an id on.
func (c *cursor) askParents(ctx context.Context, from uint32) {
	c.askedAbout = min(16*c.askedAbout, mostParents)
	c.blocked.RemoveRange(0, uint64(from))
	ids := c.blocked.Clone()
	if beyond, err := ids.Select(uint32(c.askedAbout)); err == nil {
		ids.RemoveRange(uint64(beyond), roaring.MaxRange)
	}
	c.blocked.AndNot(ids)
	answer, err := ask(ctx, c.present.conn, broker.Parents, ids)
	if err != nil { // the job has ended or hangs, and "a parent" is still so
		c.blocked.Clear()
	}
	c.parents = make(map[uint32]uint32, len(answer.Tasks))
	for i, task := range answer.Tasks {
		c.parents[task] = answer.Parents[i]
	}
}

// describe sets row and now.
func (c *cursor) describe(task *schema.Task, wait schema.Wait) {
	if !c.present.runs(uint32(task.ID), task.Attempt) {
		if wait != c.told && !c.noReasons {
			c.told, c.reason = wait, "waits for "+wait.Describe()
		}
		c.row, c.now = task.Result(schema.TaskWaiting, c.reason), schema.Now{Wait: wait}
		return
	}
	a := c.present.attempts[uint32(task.ID)]
	c.row, c.now = task.Result(schema.TaskRunning, ""), schema.Now{Measured: a.Measured, CPU: a.CPU, RSS: a.RSS}
	r := &c.row
	r.Host, r.Start, r.Elapsed, r.UserCPU, r.SystemCPU = a.host, a.Start, a.Elapsed, a.UserCPU, a.SystemCPU
	if a.silent {
		r.Reason = "its worker does not answer"
	} else if a.Ended {
		r.Reason = "it has ended, and its row is on its way"
	}
}
