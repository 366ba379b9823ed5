package fleet

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"salvo/schema"
)

func (c *cluster) wantMissing(atEnd bool, want ...string) {
	c.t.Helper()
	if got := c.Missing(atEnd); !slices.Equal(got, want) {
		c.t.Fatalf("missing %q, want %q", got, want)
	}
}

func TestTermsFitTheNode(t *testing.T) {
	c := newCluster(t, "a", "b")
	c.wantMode(schema.Work, "b")
	for host, want := range map[string]schema.Terms{
		"a": {Grant: schema.Resources{Cores: 4}, Reserve: 1, Setup: "prepare"}, "b": {Grant: schema.Resources{Cores: 5}}, "guest": {Setup: "prepare"},
	} {
		got, err := c.Terms(schema.Hello{Host: host, Node: host})
		if err != nil || got.Grant != want.Grant || got.Reserve != want.Reserve || got.Setup != want.Setup {
			t.Errorf("%s: got %+v, %v", host, got, err)
		}
	}
}

func TestANodeThatNeverJoinsIsNamedOnceAndTheFleetIsThenComplete(t *testing.T) {
	c := newCluster(t, "a", "c", "b")
	if c.pass(timeout-tick, "a"); c.complete || c.Count().Expected != 2 {
		t.Fatalf("before the timeout: complete is %v, %+v", c.complete, c.Count())
	}
	c.wantSaid()
	if c.pass(timeout, "a"); !c.complete || c.Count().Expected != 0 {
		t.Fatalf("after the timeout: complete is %v, %+v", c.complete, c.Count())
	}
	c.wantSaid("no worker joined from b, c in 30s")
	c.wantMissing(false, "c", "b")
	c.wantMode(schema.Work, "b")
	c.wantMissing(true, "c")
	c.wantSaid("node b has joined after all")
}

func TestAFleetWithoutNodesIsNeverComplete(t *testing.T) {
	c := newCluster(t)
	if c.pass(2*timeout, "guest"); c.complete {
		t.Error("it is complete")
	}
}

func TestANodeInItsSetupIsAwaitedUntilItGivesUp(t *testing.T) {
	c := newCluster(t, "a", "b")
	if _, err := c.Terms(schema.Hello{Host: "b", Node: "b"}); err != nil {
		t.Fatal(err)
	}
	if c.pass(10*timeout, "a"); c.complete {
		t.Error("the fleet is complete during a setup")
	}
	gaveUp := heartbeat("b")
	gaveUp.Leaving, gaveUp.Fault = true, "--setup failed"
	c.send(gaveUp)
	c.launchEnded(1, []string{"b"}, "exit status 2")
	c.pass(timeout, "a")
	c.launch(2)
	c.wantSaid("the worker on b has left: --setup failed")
	if c.wantMissing(false, "b"); !c.complete {
		t.Error("the fleet still waits")
	}
}

func TestAFailedLaunchIsToldInItsOwnWords(t *testing.T) {
	c, words := newCluster(t, "a", "b", "slow"), &lastLine{to: io.Discard}
	fmt.Fprintln(words, "Warning: a new host\nsalvo: no such folder")
	fmt.Fprintln(words)
	c.launchEnded(1, []string{"b"}, words.line)
	c.wantMissing(true, "b", "slow")
	c.wantSaid("no worker joined from b (no such folder)", "no worker joined from slow before the job ended")
}

func TestALaunchThatFailsIsTriedAgainAfterLongerAndLongerWaits(t *testing.T) {
	c := newCluster(t, "a", "b")
	for try := 1; try < maxFirstTries; try++ {
		c.launchEnded(try, []string{"b"}, "srun: busy")
		c.pass(relaunchAfter<<(try-1)-tick, "a")
		if c.launch(0); c.complete != (try >= maxTries) {
			t.Fatalf("after %d tries, complete is %v", try, c.complete)
		}
		c.pass(tick, "a")
		c.launch(try+1, "b")
	}
	c.wantSaid("no worker joined from b (srun: busy): trying again")
	c.launchEnded(maxFirstTries, []string{"b"}, "srun: busy")
	c.pass(time.Hour, "a")
	c.launch(0)
	c.wantMissing(true, "b")
}

func TestADeadWorkerIsLaunchedAgainAFewTimes(t *testing.T) {
	c := newCluster(t, "a", "b")
	c.wantMode(schema.Work, "a", "b")
	c.launchEnded(1, []string{"a", "b"}, "signal: killed") // of b that proves nothing
	c.wantLost("a crashed=true")
	c.wantSaid("the worker on a died (signal: killed)")
	for number := 2; number < 2+maxTries; number++ {
		c.launch(number, "a")
		c.launchEnded(number, []string{"a"}, "exit status 2")
		c.pass(relaunchAfter, "b")
	}
	c.launch(9)

	c.Dismiss(schema.Drain, 0)
	c.pass(2 * timeout)
	c.launch(9)
}
