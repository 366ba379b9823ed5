package ledger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"

	"salvo/internal/node/slots"
	"salvo/internal/store/tasklog/logtest"
	"salvo/producer/selector"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

// job drives a ledger and a selector on a simulated clock, in the place of the publisher and the
// collector. It checks each assignment and each row against the promises of the task log.
type job struct {
	*Ledger
	selector *selector.Selector
	t        rapid.TB
	now      time.Time
	fleet    selector.Fleet
	joined   []string
	tasks    []schema.Task // the journal
	queues   map[int]selector.Queue
	stream   []schema.Assignment
	recalled int
	log      map[uint64][]schema.Result
	final    int
}

func newJob(t rapid.TB, config Config) *job {
	config.Selector = selector.New(selector.Config{Declared: slots.Declared{Shared: config.Shared}})
	return &job{Ledger: New(config), selector: config.Selector, t: t, now: time.Unix(1e9, 0), log: map[uint64][]schema.Result{}}
}

func (j *job) join(cores int) string {
	return j.joinWith(slots.Supply{Capacity: schema.Resources{Cores: cores, Memory: 64 << 30}})
}

// joinWith adds a worker on a host of the same name.
func (j *job) joinWith(supply slots.Supply) string {
	name := fmt.Sprint("n", len(j.joined)+1)
	supply.Group = slots.HostGroup(1 + len(j.joined)%slots.HostGroups)
	j.joined, j.fleet.Absent = append(j.joined, name), append(j.fleet.Absent, supply.Capacity)
	j.fleet.Workers = append(slices.Clone(j.fleet.Workers), selector.Worker{ID: name, Host: name, Active: true, Supply: supply})
	j.SetFleet(j.fleet)
	return name
}

// lose takes a worker out of the fleet, and returns the report that says so.
func (j *job) lose(name string, crashed bool) *schema.Report {
	j.fleet.Workers = slices.DeleteFunc(slices.Clone(j.fleet.Workers), func(w selector.Worker) bool { return w.ID == name })
	j.SetFleet(j.fleet)
	return &schema.Report{Gone: name, Crashed: crashed}
}

func (j *job) offer(source selector.Source, copies int, task schema.Task) {
	ids, first := roaring.New(), uint32(len(j.tasks)+1)
	for range copies {
		task.ID, task.Cores = uint64(len(j.tasks)+1), max(task.Cores, 1)
		j.tasks = append(j.tasks, task)
	}
	ids.AddRange(uint64(first), uint64(len(j.tasks)+1))
	j.selector.Offer(source, selector.Offer{IDs: ids, Runs: []selector.Run{{First: first, Last: uint32(len(j.tasks))}}})
}

// load numbers the attempts from the log.
func (j *job) load(b selector.Batch) (tasks []schema.Task) {
	for _, id := range b.IDs {
		task := j.tasks[id-1]
		task.Attempt = len(j.log[task.ID]) + 1
		for _, row := range j.log[task.ID] {
			switch {
			case row.Final:
				j.t.Fatalf("task %d is read again after the rows %s", id, j.story(task.ID))
			case row.NextMemory > 0:
				task.Memory = row.NextMemory
			case row.Status.Failed():
				task.Retry++
			}
		}
		tasks = append(tasks, task)
	}
	return tasks
}

// publish makes the publisher's passes until none is due.
func (j *job) publish() {
	for j.selector.Wake(); len(j.selector.Ready) > 0; j.commit() {
		<-j.selector.Ready
		j.sort()
		queues, _ := j.selector.Queues(j.now)
		j.queues = map[int]selector.Queue{}
		for _, q := range queues {
			plan := j.Plan(q, len(queues), j.now)
			if plan.Recall > 0 {
				j.recall(q.ID)
			}
			if !plan.Delete {
				j.queues[q.ID] = q
				j.assign(q)
			}
		}
	}
	for _, a := range j.stream {
		for _, w := range j.fleet.Workers {
			misfit := func(task schema.Task) bool { return !slots.Eligible(slots.DemandOf(&task), w.Supply, j.now) }
			if j.mayPull(w.ID, a) && slices.ContainsFunc(a.Tasks, misfit) {
				j.t.Fatalf("%s may pull assignment %d, and cannot run all of it", w.ID, a.ID)
			}
		}
	}
}

func (j *job) sort() {
	for _, source := range []selector.Source{selector.Input, selector.Added} {
		for b := j.selector.Unsorted(source, 4096, j.now); len(b.IDs) > 0; b = j.selector.Unsorted(source, 4096, j.now) {
			tasks, verdicts := j.load(b), make([]schema.Status, len(b.IDs))
			j.selector.Sort(b, tasks, verdicts)
			for i, verdict := range verdicts {
				if verdict != "" {
					j.Decline(source, &tasks[i], verdict, "", j.now)
				}
			}
		}
	}
}

func (j *job) recall(queue int) {
	var drawn []uint64
	j.stream = slices.DeleteFunc(j.stream, func(a schema.Assignment) bool {
		if a.Queue == queue {
			drawn = append(drawn, a.ID)
		}
		return a.Queue == queue
	})
	j.recalled += len(drawn)
	j.Recalled(queue, drawn, nil)
	j.selector.Wake()
}

func (j *job) assign(q selector.Queue) {
	for room := j.Room(q); room > 0 || q.Unplaceable; room = j.Room(q) {
		b := j.selector.Pick(q.ID, min(max(room, 1), maxSize))
		if len(b.IDs) == 0 {
			return
		} else if !q.Unplaceable {
			for _, a := range j.Assign(nil, q, b, j.load(b), j.now) {
				j.stream = append(j.stream, a.Unpack())
			}
			q.Waiting -= min(q.Waiting, uint64(len(b.IDs)))
			continue
		}
		for _, task := range j.selector.Take(b, j.load(b)) {
			j.Decline(b.Source, &task, schema.Unplaceable, j.selector.Misfit(&task), j.now)
		}
	}
}

func (j *job) mayPull(worker string, a schema.Assignment) bool {
	return slices.Contains(j.queues[a.Queue].Workers, worker)
}

// draw takes out of the stream up to limit assignments that a worker may pull, and does not claim them.
func (j *job) draw(worker string, limit int) (drawn []schema.Assignment) {
	j.publish()
	j.stream = slices.DeleteFunc(j.stream, func(a schema.Assignment) bool {
		takes := len(drawn) < limit && j.mayPull(worker, a)
		if takes {
			drawn = append(drawn, a)
		}
		return takes
	})
	return drawn
}

const all = 1 << 30

func (j *job) pull(worker string, limit int) []schema.Assignment {
	drawn := j.draw(worker, limit)
	for _, a := range drawn {
		j.Claim(worker, []uint64{a.ID}, j.now)
	}
	return drawn
}

func idsOf(assignments []schema.Assignment) (ids []uint64) {
	for _, a := range assignments {
		for _, task := range a.Tasks {
			ids = append(ids, task.ID)
		}
	}
	return ids
}

func (j *job) settle(report *schema.Report) {
	j.Settle(report, j.now)
	j.commit()
}

// report tells how one task of an assignment ended. What it says of Final must count for nothing.
func report(a schema.Assignment, index int, worker string, status schema.Status, elapsed time.Duration) *schema.Report {
	result := a.Tasks[index].Result(status, "")
	result.Host, result.Elapsed, result.Final = worker, elapsed, a.ID%2 == 0
	return &schema.Report{Worker: worker, Attempts: []schema.Attempt{{Ref: schema.Ref{Assignment: a.ID, Index: index}, Result: result}}}
}

// end has a worker end each task of some assignments alike.
func (j *job) end(worker string, status schema.Status, elapsed time.Duration, assignments ...schema.Assignment) {
	for _, a := range assignments {
		for i := range a.Tasks {
			j.Settle(report(a, i, worker, status, elapsed), j.now)
		}
	}
	j.commit()
}

// run has a worker pull and end tasks until there are none for it now.
func (j *job) run(worker string, status schema.Status) {
	for pulled := j.pull(worker, all); len(pulled) > 0; pulled = j.pull(worker, all) {
		j.end(worker, status, time.Microsecond, pulled...)
	}
}

func (j *job) pass(d time.Duration) {
	j.now = j.now.Add(d)
	j.Tick(d, j.now)
	j.commit()
}

func (j *job) commit() {
	rows := j.TakeRows(nil)
	if len(rows) == 0 {
		return
	}
	for _, row := range rows {
		r, before, charged := row.Result, j.log[row.Result.ID], 0
		for _, earlier := range before {
			if earlier.Final {
				j.t.Fatalf("task %d has a row after its final one: %s, %s", r.ID, j.story(r.ID), r.Status)
			} else if earlier.Status.Failed() && earlier.NextMemory == 0 {
				charged++
			}
		}
		if r.Attempt != len(before)+1 || r.Retry != charged || charged > j.tasks[r.ID-1].Retries {
			j.t.Fatalf("task %d has attempt %d, retry %d after the rows %s", r.ID, r.Attempt, r.Retry, j.story(r.ID))
		}
		if j.log[r.ID] = append(before, r); r.Final {
			j.final++
		}
	}
	j.Committed(rows, j.now)
	if c := j.selector.Census(); int(c.Offered+c.Admitted) != len(j.tasks)-j.final {
		j.t.Fatalf("%+v, when %d of %d tasks have ended", c, j.final, len(j.tasks))
	}
}

// story returns the statuses of a task's rows.
func (j *job) story(id uint64) string {
	var statuses []schema.Status
	for _, row := range j.log[id] {
		statuses = append(statuses, row.Status)
	}
	return fmt.Sprint(statuses)
}

func (j *job) wantStory(id uint64, want string) {
	j.t.Helper()
	if got := j.story(id); got != want {
		j.t.Fatalf("task %d has the rows %s, want %s", id, got, want)
	}
}

func (j *job) wantIDs(got []schema.Assignment, want ...uint64) {
	j.t.Helper()
	if !slices.Equal(idsOf(got), want) {
		j.t.Fatalf("pulled the tasks %v, want %v", idsOf(got), want)
	}
}
