package intake

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/producer/graph"
	"salvo/producer/selector"
	"salvo/schema"
)

// graphJob is the job as package graph reads it. It is not safe for concurrent use.
type graphJob struct {
	config  *Config
	fetcher *jobdir.Fetcher
	tasks   []*graph.Task
	ids     []uint32
	lines   []schema.Line
}

func (in *Intake) graphJob() *graphJob {
	return &graphJob{config: &in.config, fetcher: in.config.Journal.Fetcher()}
}

func (j *graphJob) Fill(tasks []graph.Task) (err error) {
	if !j.config.Journal.HasParents() {
		return nil
	}
	j.tasks, j.ids = j.tasks[:0], j.ids[:0]
	for i := range tasks {
		j.tasks = append(j.tasks, &tasks[i])
	}
	// After an edit, neighbours may lie far apart in the journal.
	slices.SortFunc(j.tasks, func(a, b *graph.Task) int { return cmp.Compare(a.ID, b.ID) })
	for _, t := range j.tasks {
		j.ids = append(j.ids, t.ID)
	}
	for at := 0; at < len(j.ids); at += len(j.lines) {
		if j.lines, err = j.fetcher.Fetch(j.lines[:0], j.ids[at:]); err != nil {
			return err
		}
		long := len(j.lines) < len(j.ids)
		for i := range j.lines {
			var task schema.Task
			_ = taskfile.ParseOver(&task, j.lines[i].Text) // an invalid line still has its name
			if long {                                      // they must not keep all that text alive
				task.Name = strings.Clone(task.Name)
				for k := range task.Parents {
					task.Parents[k].Pattern = strings.Clone(task.Parents[k].Pattern)
				}
			}
			j.tasks[at+i].Name, j.tasks[at+i].Parents = task.Name, task.Parents
		}
	}
	return nil
}

func (j *graphJob) Status(id uint32) (status schema.Status) {
	j.config.Tally(func(t *tally.Tally) { status = t.Status(id) })
	return status
}

// followOrder makes the gate once the job has a task with parents, and tells it of the job's order.
// It returns the gate, or nil, and the shape that it knows.
func (p *publisher) followOrder() (gate *graph.Gate, shape uint64) {
	in := p.in
	if gate = in.gate.Load(); gate == nil {
		if !in.config.Journal.HasParents() {
			return nil, 0
		}
		p.selector.TakeEnded(nil)
		gate = graph.NewGate(in.graphJob())
		in.gate.Store(gate)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	gate.Follow(in.order(), !in.input.partial)
	return gate, in.shape
}

func (in *Intake) order() graph.Order {
	return graph.Order{Input: in.orders[selector.Input], Added: in.orders[selector.Added]}
}

// unblock has the tasks sorted again whose parents have ended. It also indexes a few more
// names, so that the size of each stage is soon known.
func (p *publisher) unblock() error {
	gate, shape := p.followOrder()
	if gate == nil {
		return nil
	}
	p.ended = p.selector.TakeEnded(p.ended)
	for _, id := range p.ended {
		gate.Ended(id)
	}
	p.selector.Unblock(gate.Released())
	if gate.Behind() {
		p.selector.Wake()
		return gate.Advance()
	}
	if len(p.ended) > 0 || p.in.indexed != shape {
		p.in.update(func() { p.in.indexed = shape })
	}
	return nil
}

// judge gives verdicts to those tasks of a batch that may not start for the sake of their parents, and
// reasons where that is final. It returns the blocked tasks that are to be sorted again because of that.
func (p *publisher) judge(source selector.Source, tasks []schema.Task, reasons []string) (released []uint32, err error) {
	var gate *graph.Gate
	for i := range tasks {
		task := &tasks[i]
		if task.Parents == nil || p.verdicts[i] != "" {
			continue
		} else if gate == nil {
			gate, _ = p.followOrder()
		}
		t := graph.Task{ID: uint32(task.ID), Added: source == selector.Added, Name: task.Name, Parents: task.Parents}
		if p.verdicts[i], reasons[i], err = gate.Judge(&t); err != nil {
			return nil, err
		}
	}
	if gate == nil {
		return nil, nil
	}
	return gate.Released(), nil
}

// Stages describes the stages of a job with dependencies, as far as its tasks have been read.
func (in *Intake) Stages() []schema.Stage {
	gate := in.gate.Load()
	if gate == nil {
		return in.config.Before.Stages
	}
	var p graph.Progress
	p.Blocked, p.Barred = in.Selector.Held()
	in.config.Tally(func(t *tally.Tally) {
		p.Done, p.Failed, p.Skipped = t.DoneIDs(), t.FailedIDs(), t.EndedAs(schema.Skipped)
	})
	p.Removed = in.settings.Load().Removed
	return gate.Stages(p)
}

// Parentage names a parent that each of some blocked tasks waits for. It waits for the publisher's pass to end.
func (in *Intake) Parentage(ctx context.Context, ids *roaring.Bitmap) (p schema.Parentage, err error) {
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
	case <-ctx.Done():
		return p, ctx.Err()
	}
	if gate := in.gate.Load(); gate != nil && ids != nil {
		p = gate.Parentage(ids)
	}
	return p, nil
}
