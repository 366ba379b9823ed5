package jobdir

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// withAndWithoutFlock runs a test on a clock of its own, as on a file system
// that has locks and as on one where taking a lock gives an error.
func withAndWithoutFlock(t *testing.T, test func(*testing.T, *Dir)) {
	for _, name := range []string{"flock", "no flock"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newDir(t)
				if name == "no flock" {
					must(t, os.Mkdir(d.file(lockFile), 0o700))
				}
				test(t, d)
			})
		})
	}
}

func lock(t *testing.T, d *Dir, jobID string) *Lock {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*staleAfter)
	defer cancel()
	l, err := d.Lock(ctx, jobID)
	must(t, err)
	return l
}

func leaveOwner(t *testing.T, d *Dir, o owner) {
	t.Helper()
	data, err := json.Marshal(o)
	must(t, errors.Join(err, os.WriteFile(d.file(ownerFile), data, 0o600)))
}

func onAnotherNode(beat time.Time) owner {
	return owner{Host: "n017", JobID: "4711", PID: 99, Space: "another boot", Token: "theirs", Beat: beat}
}

func wantBusy(t *testing.T, d *Dir, holder owner) {
	t.Helper()
	_, err := d.Lock(t.Context(), "rival")
	if busy, ok := errors.AsType[*BusyError](err); !ok || *busy != (BusyError{d.Path, holder.Host, holder.JobID, holder.PID}) {
		t.Fatalf("got %v, want to hear of job %s", err, holder.JobID)
	}
	wantError(t, err, "job "+holder.JobID+" on "+holder.Host)
}

func TestASecondRunIsRefusedUntilTheFirstLetsGo(t *testing.T) {
	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		first := lock(t, d, "17")
		time.Sleep(2 * staleAfter)
		wantBusy(t, d, newOwner("17"))
		if must(t, first.Check()); !d.Live() {
			t.Error("a held job is not live")
		}
		if first.Release(); d.Live() {
			t.Error("a released job is live")
		}
		start := time.Now()
		if lock(t, d, "18").Release(); time.Since(start) > 0 {
			t.Errorf("a free lock took %v", time.Since(start))
		}
	})
}

func TestARunOnAnotherNodeIsRefusedWhateverItsClockSays(t *testing.T) {
	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		for _, skew := range []time.Duration{0, -time.Hour, time.Hour} {
			ctx, stop := context.WithCancel(t.Context())
			var beating sync.WaitGroup
			beating.Go(func() {
				time.Sleep(retryEvery / 2) // so as never to write while the rival reads
				for sleep(ctx, beatEvery) == nil {
					leaveOwner(t, d, onAnotherNode(time.Now().Add(skew)))
				}
			})
			leaveOwner(t, d, onAnotherNode(time.Now().Add(skew)))
			wantBusy(t, d, onAnotherNode(time.Time{}))
			stop()
			beating.Wait()
		}
	})
}

func TestALockLeftByAKilledRunIsTakenOver(t *testing.T) {
	process := exec.Command("sleep", "600")
	must(t, process.Start())
	killed, reused := newOwner("4711"), newOwner("4711")
	killed.PID, killed.Born, reused.Born = process.Process.Pid, startTime(process.Process.Pid), "1"
	must(t, process.Process.Kill())
	_ = process.Wait() // it tells of the signal

	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		const slack = time.Second / 2
		for name, test := range map[string]struct {
			left      owner
			age, wait time.Duration
		}{
			"on this node":                {killed, 0, 0},
			"under a pid that is in use":  {reused, 0, 0},
			"on another node, just now":   {onAnotherNode(time.Time{}), 0, staleAfter},
			"on another node, long ago":   {onAnotherNode(time.Time{}), time.Hour, watchAtLeast},
			"on a node whose clock leads": {onAnotherNode(time.Time{}), -time.Hour, staleAfter},
			"before it wrote its name":    {owner{}, time.Hour, watchAtLeast},
		} {
			start := time.Now()
			test.left.Beat = start.Add(-test.age)
			if leaveOwner(t, d, test.left); test.left.Token == "" {
				must(t, os.Truncate(d.file(ownerFile), 0))
			}
			l := lock(t, d, "17")
			if took := time.Since(start); took < test.wait || took > test.wait+slack {
				t.Errorf("killed %s: the lock took %v, want %v", name, took, test.wait)
			}
			wantBusy(t, d, newOwner("17"))
			l.Release()
		}
	})
}

// race starts several runs at once, of which one must get the lock and the
// others hear who has it.
func race(t *testing.T, d *Dir) {
	t.Helper()
	winners := make(chan *Lock, 8)
	var runs sync.WaitGroup
	for i := range cap(winners) {
		runs.Go(func() {
			if l, err := d.Lock(t.Context(), strconv.Itoa(i)); err == nil {
				winners <- l
			} else if _, busy := errors.AsType[*BusyError](err); !busy {
				t.Error(err)
			}
		})
	}
	if runs.Wait(); len(winners) != 1 {
		t.Errorf("%d runs hold the job", len(winners))
	}
	for len(winners) > 0 {
		(<-winners).Release()
	}
}

func TestOfRunsThatStartAtOnceOneWins(t *testing.T) {
	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		for range 20 {
			race(t, d)
		}
	})
}

func TestARunWaitsForABriefHolder(t *testing.T) {
	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		brief, start := lock(t, d, ""), time.Now()
		if d.Live() {
			t.Error("a brief holder makes the job live")
		}
		time.AfterFunc(staleAfter+watchAtLeast, brief.Release)
		if lock(t, d, "17").Release(); time.Since(start) < staleAfter+watchAtLeast {
			t.Errorf("the run got in after %v", time.Since(start))
		}
	})
}

func TestAHolderLearnsThatItWasReplaced(t *testing.T) {
	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		l := lock(t, d, "17")
		leaveOwner(t, d, onAnotherNode(time.Now()))
		time.Sleep(2 * beatEvery)
		wantError(t, l.Check(), "took it over")
		if l.Release(); d.Holder() != "theirs" {
			t.Errorf("its release left the job to %q", d.Holder())
		}
	})
}
