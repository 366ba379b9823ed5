package collector

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/broker/brokertest"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/node/slots"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/producer/selector"
	"salvo/schema"
)

// job is a collector on a real job directory and a real broker, with three tasks published.
type job struct {
	*Collector
	t         *testing.T
	dir       *jobdir.Dir
	broker    *broker.Broker
	stop      func() // the broker
	ledger    *ledger.Ledger
	published []schema.Assignment
}

func taskOf(id uint64) schema.Task {
	return schema.Task{ID: id, Attempt: 1, Command: fmt.Sprint("task ", id), Resources: schema.Resources{Cores: 1}, Retries: 1}
}

func newJob(t *testing.T) *job {
	t.Parallel()
	dir, err := jobdir.Create(t.TempDir())
	brokertest.Must(t, err)
	lock, err := dir.Lock(t.Context(), "job")
	brokertest.Must(t, err)
	t.Cleanup(lock.Release)
	journal, err := dir.WriteJournal()
	brokertest.Must(t, err)
	j := &job{t: t, dir: dir}
	rows, log, _, err := tally.Recover(dir.Files(), tally.Scope{})
	brokertest.Must(t, err)
	j.Collector = New(Config{Files: dir.Files(), Lock: lock, Journal: journal, Log: log, Tally: rows})
	t.Cleanup(func() { brokertest.Must(t, errors.Join(log.Close(), journal.Close())) })
	j.restartBroker()

	now, s := time.Now(), selector.New(selector.Config{})
	j.ledger = ledger.New(ledger.Config{Selector: s})
	j.ledger.SetFleet(selector.Fleet{Workers: []selector.Worker{{ID: "w", Active: true, Supply: slots.Supply{Capacity: schema.Resources{Cores: 4}}}}})
	s.Offer(selector.Input, selector.Offer{IDs: roaring.BitmapOf(1, 2, 3), Runs: []selector.Run{{First: 1, Last: 3}}})
	tasks := []schema.Task{taskOf(1), taskOf(2), taskOf(3)}
	s.Sort(s.Unsorted(selector.Input, 3, now), tasks, make([]schema.Status, 3))
	queues, _ := s.Queues(now)
	for _, a := range j.ledger.Assign(nil, queues[0], s.Pick(queues[0].ID, 3), tasks, now) {
		j.published = append(j.published, a.Unpack())
	}
	return j
}

func (j *job) restartBroker() {
	if j.stop != nil {
		j.stop()
	}
	j.broker, j.stop = brokertest.Start(j.t, j.dir.CheckpointPath())
}

// run collects until the returned function is called, which returns the error of Run.
func (j *job) run() (ended <-chan error, stop func()) {
	ctx, cancel := context.WithCancel(j.t.Context())
	result, nothing := make(chan error, 1), func([]ledger.Row) {}
	go func() { result <- j.Run(ctx, j.broker, j.ledger, Hooks{Decided: nothing, Committed: nothing}) }()
	return result, cancel
}

// report sends an attempt whose worker claims that it is final.
func (j *job) report(id uint64, status schema.Status, output string) {
	task := taskOf(id)
	attempt := schema.Attempt{Ref: schema.Ref{Assignment: id}, Result: task.Result(status, ""), Output: []byte(output)}
	attempt.Result.OutputAt, attempt.Result.StdoutBytes, attempt.Result.Final = schema.Inline, int64(len(output)), true
	brokertest.Must(j.t, j.broker.Report(j.t.Context(), &schema.Report{Attempts: []schema.Attempt{attempt}}))
}

func (j *job) wantRows(want string) {
	j.t.Helper()
	pack := tasklog.NewPack(j.dir.Files().Pack)
	defer pack.Close()
	var got strings.Builder
	_, err := tasklog.Scan(j.dir.Files().Log, 0, func(r *schema.Result) error {
		fmt.Fprint(&got, "; ", r.ID, " ", r.Status, " final=", r.Final, " ")
		return pack.Copy(&got, tasklog.Stdout(r))
	})
	if brokertest.Must(j.t, err); strings.TrimPrefix(got.String(), "; ") != want {
		j.t.Errorf("the log has %q, want %q", got.String(), want)
	}
}

func TestEachAttemptIsLoggedOnceAsTheLedgerJudgesIt(t *testing.T) {
	j := newJob(t)
	j.report(2, schema.Success, "two")
	j.report(1, schema.Failure, "one")
	j.report(2, schema.Success, "two again")
	ended, stop := j.run()
	brokertest.Must(t, j.Flush(t.Context(), j.broker))
	stop()
	brokertest.Must(t, brokertest.Receive(t, ended))
	j.wantRows("2 success final=true two; 1 failure final=false one")
}

func TestAReportStaysInTheStoreUntilItsRowIsOnDisk(t *testing.T) {
	j := newJob(t)
	log := j.dir.Files().Log
	brokertest.Must(t, os.Rename(log, log+".away"))
	j.report(1, schema.Success, "one")
	j.report(2, schema.Failure, "two")
	ended, stop := j.run()
	defer stop()
	if err := brokertest.Receive(t, ended); err == nil || !strings.Contains(err.Error(), log) {
		t.Fatalf("without its log, the collector ends with %v", err)
	}

	brokertest.Must(t, os.Rename(log+".away", log))
	j.report(1, schema.Success, "one again")
	j.report(3, schema.Success, "of a task whose id went to another")
	j.report(4, schema.Success, "of a task that the journal lost")
	j.restartBroker()
	count, err := j.Salvage(t.Context(), j.broker, "", func(id uint64) (*schema.Task, error) {
		return map[uint64]*schema.Task{1: new(taskOf(1)), 2: new(taskOf(2)), 3: {Command: "another"}}[id], nil
	})
	if brokertest.Must(t, err); count != 2 {
		t.Errorf("salvaged %d results", count)
	}
	j.wantRows("1 success final=true one; 2 failure final=false two")
}

func TestWhereTasksDependOnOthersOnlyTheLastStartIsSalvaged(t *testing.T) {
	j := newJob(t)
	_, err := j.config.Journal.Append([]schema.Line{{Text: "depends-on=a b"}}, jobdir.Token{})
	brokertest.Must(t, err)
	j.report(1, schema.Success, "of the start before")
	j.restartBroker()
	j.report(2, schema.Success, "of the last")
	last := j.broker.Access().Start
	j.restartBroker()
	_, err = j.Salvage(t.Context(), j.broker, last, func(id uint64) (*schema.Task, error) { return new(taskOf(id)), nil })
	brokertest.Must(t, err)
	j.wantRows("2 success final=true of the last")
}

func TestAnAttemptThatAReplayEndedIsNotSalvagedAsCancelled(t *testing.T) {
	j := newJob(t)
	j.report(1, schema.Cancelled, "by a replay")
	j.report(2, schema.Cancelled, "by a user")
	j.restartBroker()
	_, err := j.Salvage(t.Context(), j.broker, "", func(id uint64) (*schema.Task, error) {
		task := taskOf(id)
		if id == 1 {
			task.Replay = 1
		}
		return &task, nil
	})
	brokertest.Must(t, err)
	j.wantRows("1 interrupted final=false by a replay; 2 cancelled final=true by a user")
}

func TestUploadsTakeTurnsAndADeadOneGivesUpItsTurn(t *testing.T) {
	j := newJob(t)
	granted := func() bool {
		room, err := j.Reserve(3)
		brokertest.Must(t, err)
		return room.Granted
	}
	for range maxUploads {
		granted()
	}
	brokertest.Must(t, j.Store(schema.Chunk{Upload: 3, Data: []byte("ab")}))
	if granted() {
		t.Fatal("one upload too many is under way")
	}
	brokertest.Must(t, j.Store(schema.Chunk{Upload: 3, Offset: 2, Data: []byte("c"), Last: true}))
	if !granted() || granted() {
		t.Error("the end of an upload must make room for just one")
	}
	if j.uploads.active[0] = (upload{heard: time.Now().Add(-2 * uploadIdle)}); !granted() {
		t.Error("an upload that has fallen silent keeps its turn")
	}
	if pack, err := os.ReadFile(j.dir.Files().Pack); err != nil || string(pack[3:6]) != "abc" {
		t.Errorf("the pack has %q, %v", pack, err)
	}
}
