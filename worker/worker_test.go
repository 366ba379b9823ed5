package worker

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"salvo/broker/brokertest"
	"salvo/schema"
)

type statuses = map[uint64]schema.Status

var plain, fails, hangs = schema.Task{}, schema.Task{Name: "fails"}, schema.Task{Name: "hangs"}

func TestAWorkerReportsWhatHappenedAndThenAcknowledges(t *testing.T) {
	j := newJob(t)
	j.publish(1, plain, fails)
	j.start(Config{Executor: byName, Slots: "2"})
	results := j.heard(2)
	if one, two := results[1], results[2]; one.Status != schema.Success || one.Host != "node" || two.Exit != 1 || one.Final || two.Final {
		t.Errorf("got %+v", results)
	}
	j.awaitBeat("the assignment to be let go", func(beat schema.Heartbeat) bool { return beat.Worker.Ended == 2 && len(beat.Held) == 0 })
}

func TestAWorkerPullsOnlyTheQueuesInItsOrders(t *testing.T) {
	j := newJob(t)
	j.publish(2, plain)
	j.publish(1, plain)
	j.start(Config{Executor: byName, Slots: "2"})
	j.wantHeard(statuses{2: schema.Success})
	j.order(func(o *schema.Orders) { o.Queues = []schema.Queue{{ID: 2, Need: oneCore}} })
	j.wantHeard(statuses{1: schema.Success})
}

func TestAWorkerHandsBackWhatItCannotRun(t *testing.T) {
	j := newJob(t)
	j.publish(1, schema.Task{Resources: schema.Resources{Cores: 3}}, schema.Task{MaxTime: 2 * time.Hour}, schema.Task{MaxTime: time.Minute})
	j.start(Config{Executor: byName, Slots: "2", Deadline: time.Now().Add(time.Hour)})
	j.wantHeard(statuses{1: returned, 2: returned, 3: schema.Success})
	j.awaitBeat("its own deadline to be told", func(beat schema.Heartbeat) bool { return beat.TimeLeft > 50*time.Minute && beat.TimeLeft < time.Hour })
}

func TestABusyWorkerGivesWaitingTasksToItsPeers(t *testing.T) {
	j := newJob(t)
	j.orders.Peers = 1
	j.publish(1, hangs, plain)
	j.start(Config{Executor: byName, Slots: "1"})
	j.wantHeard(statuses{2: returned})
}

func TestACancelEndsARunningTaskAndHandsBackAWaitingOne(t *testing.T) {
	j := newJob(t)
	id := j.publish(1, hangs, plain, plain)
	j.start(Config{Executor: byName, Slots: "1"})
	j.awaitBeat("a task to run", func(beat schema.Heartbeat) bool { return beat.Worker.Running == 1 })
	j.order(func(o *schema.Orders) { o.Cancel = []schema.Ref{{Assignment: id}, {Assignment: id, Index: 1}} })
	j.wantHeard(statuses{1: schema.Cancelled, 2: returned, 3: schema.Success})
}

func TestAfterFailuresThatMayHaltTheJobAWorkerWaitsForTheVerdict(t *testing.T) {
	j := newJob(t)
	j.orders.MayFail = 1
	j.publish(1, schema.Task{Name: "fails", Retries: 1}, fails, plain)
	j.start(Config{Executor: byName, Slots: "1"})
	j.wantHeard(statuses{1: schema.Failure, 2: schema.Failure})
	j.order(func(*schema.Orders) {})
	j.awaitBeat("it to stand still", func(beat schema.Heartbeat) bool { return beat.Worker.Ended == 2 && beat.Worker.Running == 0 })
	j.order(func(o *schema.Orders) { o.MayFail = 2 })
	j.wantHeard(statuses{3: schema.Success})
}

func TestAStoppedWorkerAccountsForEveryTaskBeforeItLeaves(t *testing.T) {
	j := newJob(t)
	j.publish(1, hangs, plain)
	stop, ended := j.start(Config{Executor: byName, Slots: "1"})
	j.awaitBeat("a task to run", func(beat schema.Heartbeat) bool { return beat.Worker.Running == 1 })
	stop()
	j.wantHeard(statuses{1: schema.Interrupted, 2: returned})
	brokertest.Must(t, brokertest.Receive(t, ended))
	if last := brokertest.Receive(t, j.reports).Read(nil); last.Gone == "" {
		t.Errorf("its last report is %+v", last)
	}
	j.awaitBeat("its farewell", func(beat schema.Heartbeat) bool { return beat.Leaving })
}

func TestAWorkerLeavesAJobOfAnotherVersion(t *testing.T) {
	j := newJob(t)
	j.terms.Version = ""
	_, ended := j.start(Config{Executor: byName})
	if err := brokertest.Receive(t, ended); err == nil || !strings.Contains(err.Error(), "salvo 61b084e or older, and the worker salvo devel") {
		t.Errorf("got %v", err)
	}
}

func TestLargeOutputWaitsForRoomAndArrivesWhole(t *testing.T) {
	j := newJob(t)
	j.terms.Env, j.terms.Folder, j.refusals = os.Environ(), t.TempDir(), 5
	const tasks, lines = 2 * maxUploads, 100_000
	for i := range tasks {
		j.publish(1, schema.Task{Command: fmt.Sprintf("seq -f '%d %%g' %d", i+1, lines)})
	}
	j.start(Config{Env: os.Environ(), Slots: fmt.Sprint(tasks)})
	results := j.heard(tasks)
	j.mu.Lock()
	defer j.mu.Unlock()
	for id, result := range results {
		var want strings.Builder
		for line := range lines {
			fmt.Fprintln(&want, id, line+1)
		}
		got := j.pack[result.OutputAt:][:result.StdoutBytes]
		if string(got) != want.String() || result.StdoutSum != schema.Checksum(0).Extend(got) {
			t.Errorf("task %d has %d bytes of output, want %d", id, len(got), want.Len())
		}
	}
}

func TestAnUploadEndsOnADiskThatIsSlowerThanTheWorkerTimeout(t *testing.T) {
	j := newJob(t)
	j.terms.Env, j.terms.Folder, j.timeout = os.Environ(), t.TempDir(), 500*time.Millisecond
	j.writeTakes.Store(int64(600 * time.Millisecond))
	j.publish(1, schema.Task{Command: "seq 20000"})
	j.start(Config{Env: os.Environ(), Slots: "1"})
	j.wantHeard(statuses{1: schema.Success})
}
