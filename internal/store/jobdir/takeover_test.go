package jobdir

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"
)

func TestOfRunsThatFindADeadHolderAtOnceOneWins(t *testing.T) {
	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		for range 3 {
			leaveOwner(t, d, onAnotherNode(time.Now().Add(-time.Hour)))
			race(t, d)
		}
	})
}

func TestASlowRivalLeavesTheNewHolderAlone(t *testing.T) {
	d, dead := newDir(t), onAnotherNode(time.Now().Add(-time.Hour))
	leaveOwner(t, d, dead)
	must(t, os.WriteFile(d.file(takeoverFile), nil, 0o600)) // of a run that died as it took over
	must(t, os.Chtimes(d.file(takeoverFile), dead.Beat, dead.Beat))
	first, slow := &Lock{dir: d, self: newOwner("first")}, &Lock{dir: d, self: newOwner("slow")}
	var wins []bool
	for i, l := range []*Lock{first, first, first, first, slow} {
		if i == 2 { // until now, the file's age alone has proved nothing
			l.guardSeen = l.guardSeen.Add(-2 * staleAfter)
		}
		won, err := l.takeOver(dead)
		must(t, err)
		wins = append(wins, won)
	}
	if !slices.Equal(wins, []bool{false, false, false, true, false}) || d.Holder() != first.self.Token || !d.lacks(takeoverFile) {
		t.Errorf("the attempts gave %v, and left %q", wins, names(t, d.Path))
	}
	must(t, first.file.Close())
}

func TestAHolderClearsAwayATakeoverThatWasCutShort(t *testing.T) {
	d := newDir(t)
	must(t, os.WriteFile(d.file(takeoverFile), nil, 0o600)) // its maker had removed the owner file
	l, err := d.Lock(t.Context(), "next")
	must(t, err)
	defer l.Release()
	if !d.lacks(takeoverFile) {
		t.Errorf("the next takeover would wait for a rival that is dead: %q", names(t, d.Path))
	}
}

func TestARunWhoseFlockWorksWaitsForARivalWhoseDoesNot(t *testing.T) {
	withAndWithoutFlock(t, func(t *testing.T, d *Dir) {
		dead := newOwner("killed")
		dead.Born = "1" // so its process is gone
		leaveOwner(t, d, dead)
		must(t, os.WriteFile(d.file(takeoverFile), nil, 0o600))
		ctx, cancel := context.WithTimeout(t.Context(), staleAfter/2)
		defer cancel()
		if _, err := d.Lock(ctx, "second"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("while a rival takes the job over: %v", err)
		}
	})
}
