package ledger

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salvo/schema"
)

// mishaps is a job whose streams repeat and lose what JetStream can, and whose
// workers vanish, crash and go on speaking after they were given up.
type mishaps struct {
	*job
	alive     []string
	stream    []schema.Assignment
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
	m.admit(Lane(rapid.IntRange(0, int(lanes)-1).Draw(t, "lane")), rapid.IntRange(1, 8).Draw(t, "copies"), task)
}

// pull gives a worker an assignment. Its claim may be lost, and it may be a
// worker that was given up.
func (m *mishaps) pull(t *rapid.T) {
	m.stream = append(m.stream, m.cut()...)
	if len(m.stream) == 0 {
		return
	}
	a, worker := pick(t, &m.stream), rapid.SampledFrom(m.alive).Draw(t, "worker")
	if rapid.IntRange(0, 9).Draw(t, "given up") == 9 {
		worker = rapid.SampledFrom(m.workers).Draw(t, "worker").ID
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
	id := rapid.Uint64Range(1, m.tasks).Draw(t, "task")
	count, _ := m.Cancel(schema.Filter{IDs: []schema.Range{{First: id, Last: id}}}, m.now)
	m.cancelled[id] = m.cancelled[id] || count > 0
	if count > 1 {
		t.Fatalf("cancelling one task counts %d", count)
	}
}

func (m *mishaps) wait(t *rapid.T) {
	m.CancelUnclaimed(m.now)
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
	worker := m.join(4)
	m.run(worker, schema.Success, 0, m.stream...)
	for range m.tasks + 5 {
		m.run(worker, schema.Success, 0, m.cut()...)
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
		for id := uint64(1); id <= m.tasks; id++ {
			rows := m.log[id]
			if len(rows) == 0 || !rows[len(rows)-1].Final || rows[len(rows)-1].Status == schema.Cancelled && !m.cancelled[id] {
				t.Fatalf("task %d ends with the rows %s", id, m.story(id))
			}
		}
		for _, id := range m.used {
			if c := m.classes[id]; c.unclaimed != 0 || c.flying != 0 || c.again.len+c.fresh.len+len(m.flights) != 0 {
				t.Fatalf("after the job, class %d has %+v, and %d assignments are out", id, *c, len(m.flights))
			}
		}
		if m.loads != [lanes]load{} || len(m.suspects.records) > 0 {
			t.Fatalf("after the job the window holds %+v, and %d suspects", m.loads, len(m.suspects.records))
		}
	})
}

func TestATaskThatKillsItsWorkerFailsAloneAfterAFewLosses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := newJob(t, Config{AssignmentSize: rapid.IntRange(1, 8).Draw(t, "size")})
		j.admit(Input, rapid.IntRange(1, 20).Draw(t, "tasks"), schema.Task{Retries: 5})
		killer, cores := rapid.Uint64Range(1, j.tasks).Draw(t, "killer"), rapid.IntRange(1, 8).Draw(t, "cores")
		for worker, rounds := j.join(cores), 0; j.final < int(j.tasks); rounds++ {
			cut, dies := j.cut(), false
			for _, a := range cut {
				j.Claim(worker, []uint64{a.ID}, j.now)
				dies = dies || slices.ContainsFunc(a.Tasks, func(task schema.Task) bool { return task.ID == killer })
			}
			if rounds > 100 {
				t.Fatalf("the job does not end: task %d has the rows %s", killer, j.story(killer))
			}
			if dies {
				j.settle(j.lose(worker, true))
				worker = j.join(cores)
			} else {
				j.run(worker, schema.Success, 0, cut...)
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
