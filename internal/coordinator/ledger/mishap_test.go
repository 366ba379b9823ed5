package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"

	"salvo/producer/selector"
	"salvo/schema"
)

// mishaps is a job whose streams repeat and lose what JetStream can, and whose
// workers vanish, crash and go on speaking after they were given up.
type mishaps struct {
	*job
	alive     []string
	held      []holding
	sent      []*schema.Report
	cancelled map[uint64]bool
}

// holding is one task in a worker's hands.
type holding struct {
	worker string
	schema.Assignment
	index int
}

func pick[T any](t *rapid.T, from *[]T) T {
	if len(*from) == 0 {
		t.Skip("nothing to pick")
	}
	i := rapid.IntRange(0, len(*from)-1).Draw(t, "pick")
	picked := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return picked
}

func (m *mishaps) send(report *schema.Report) {
	m.sent = append(m.sent, report)
	m.settle(report)
}

func (m *mishaps) more(t *rapid.T) {
	task := schema.Task{Command: "true", Retries: rapid.IntRange(0, 2).Draw(t, "retries")}
	task.Cores = rapid.IntRange(1, 4).Draw(t, "cores")
	m.offer(selector.Source(rapid.IntRange(0, 1).Draw(t, "source")), rapid.IntRange(1, 8).Draw(t, "copies"), task)
}

// pull gives a worker an assignment. Its claim may be lost, and it may be a
// worker that was given up.
func (m *mishaps) pull(t *rapid.T) {
	worker := rapid.SampledFrom(m.alive).Draw(t, "worker")
	drawn := m.draw(worker, 1)
	if len(drawn) == 0 {
		return
	}
	a := drawn[0]
	if rapid.IntRange(0, 9).Draw(t, "given up") == 9 {
		worker = rapid.SampledFrom(m.joined).Draw(t, "worker")
	}
	if rapid.IntRange(0, 3).Draw(t, "claim") < 3 {
		m.Claim(worker, []uint64{a.ID}, m.now)
	}
	for i := range a.Tasks {
		m.held = append(m.held, holding{worker, a, i})
	}
}

func (m *mishaps) end(t *rapid.T) {
	h := pick(t, &m.held)
	status := rapid.SampledFrom([]schema.Status{schema.Failure, schema.Success, schema.Timeout, schema.Interrupted}).Draw(t, "status")
	m.send(report(h.Assignment, h.index, h.worker, status, time.Millisecond))
}

func (m *mishaps) handBack(t *rapid.T) {
	h := pick(t, &m.held)
	m.send(&schema.Report{Returned: []schema.Ref{{Assignment: h.ID, Index: h.index}}})
}

func (m *mishaps) repeat(t *rapid.T) {
	m.send(pick(t, &m.sent))
}

func (m *mishaps) redeliver(t *rapid.T) {
	h := pick(t, &m.held)
	m.held = append(m.held, h)
	m.send(&schema.Report{Redelivered: []uint64{h.ID}})
}

func (m *mishaps) die(t *rapid.T) {
	m.send(m.lose(pick(t, &m.alive), rapid.Bool().Draw(t, "crashed")))
	m.alive = append(m.alive, m.join(rapid.IntRange(1, 4).Draw(t, "cores")))
}

func (m *mishaps) withdraw(t *rapid.T) {
	id := rapid.Uint64Range(1, uint64(len(m.tasks))).Draw(t, "task")
	m.Cancel(roaring.BitmapOf(uint32(id)))
	m.cancelled[id] = true
}

func (m *mishaps) wait(t *rapid.T) {
	m.pass(time.Duration(rapid.IntRange(0, 5).Draw(t, "seconds")) * time.Second)
}

// finish lets the job end with no more mishaps. What the dead still hold is
// never reported, and JetStream delivers it again.
func (m *mishaps) finish() {
	for _, h := range m.held {
		if slices.Contains(m.alive, h.worker) {
			m.settle(report(h.Assignment, h.index, h.worker, schema.Success, 0))
		} else {
			m.settle(&schema.Report{Redelivered: []uint64{h.ID}})
		}
	}
	m.alive = append(m.alive, m.join(4))
	for range len(m.tasks) + 5 {
		for _, worker := range m.alive {
			m.run(worker, schema.Success)
		}
		m.pass(time.Minute)
	}
}

func TestEachAttemptHasOneRowAndEachTaskOneFinalRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := Config{AssignmentSize: rapid.IntRange(0, 4).Draw(t, "size"), RetryDelay: time.Second, OrphanWait: 3 * time.Second}
		m := &mishaps{job: newJob(t, config), cancelled: map[uint64]bool{}}
		m.alive = []string{m.join(2), m.join(4)}
		m.more(t)
		actions := map[string]func(*rapid.T){
			"admit": m.more, "pull": m.pull, "pull again": m.pull, "end": m.end, "end again": m.end, "hand back": m.handBack,
			"repeat": m.repeat, "redeliver": m.redeliver, "die": m.die, "cancel": m.withdraw, "wait": m.wait,
			"": func(*rapid.T) { m.commit() },
		}
		for range 4 {
			t.Repeat(actions)
		}
		m.finish()
		for id := uint64(1); id <= uint64(len(m.tasks)); id++ {
			rows := m.log[id]
			if len(rows) == 0 || !rows[len(rows)-1].Final || rows[len(rows)-1].Status == schema.Cancelled && !m.cancelled[id] {
				t.Fatalf("task %d ends with the rows %s", id, m.story(id))
			}
		}
		for id, q := range m.Ledger.queues {
			if q.unclaimed != (load{}) || q.messages+q.first+q.open+q.stream.Len() != 0 {
				t.Fatalf("after the job, queue %d has %+v", id, *q)
			}
		}
		if m.open != (load{}) || len(m.assignments)+len(m.orphans)+len(m.crashes.records)+len(m.crashes.waiting) > 0 {
			t.Fatalf("after the job the ledger holds %+v, %d assignments and %+v", m.open, len(m.assignments), m.crashes)
		}
	})
}

func TestATaskThatKillsItsWorkerFailsAloneAfterAFewLosses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := newJob(t, Config{AssignmentSize: rapid.IntRange(1, 8).Draw(t, "size")})
		j.offer(selector.Input, rapid.IntRange(1, 20).Draw(t, "tasks"), schema.Task{Retries: 5})
		killer, cores := rapid.Uint64Range(1, uint64(len(j.tasks))).Draw(t, "killer"), rapid.IntRange(1, 8).Draw(t, "cores")
		for worker, rounds := j.join(cores), 0; j.final < len(j.tasks); rounds++ {
			pulled, dies := j.pull(worker, all), false
			for _, a := range pulled {
				dies = dies || slices.ContainsFunc(a.Tasks, func(task schema.Task) bool { return task.ID == killer })
			}
			if rounds > 100 {
				t.Fatalf("the job does not end: task %d has the rows %s", killer, j.story(killer))
			}
			if dies {
				j.settle(j.lose(worker, true))
				worker = j.join(cores)
			} else {
				j.end(worker, schema.Success, 0, pulled...)
			}
		}
		j.wantStory(killer, "[lost lost lost lost failure]")
		for id, rows := range j.log {
			if id != killer && rows[len(rows)-1].Status != schema.Success {
				t.Fatalf("its neighbour %d has the rows %s", id, j.story(id))
			}
		}
	})
}
