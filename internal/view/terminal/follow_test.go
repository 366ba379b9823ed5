package terminal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

// job stands in for the collector of a running job. It must be in a synctest bubble.
type job struct {
	*logtest.Log
	t    *testing.T
	out  bytes.Buffer // both streams
	wake chan struct{}
	err  error
}

func follow(t *testing.T, log *logtest.Log, cfg FollowConfig) *job {
	j := &job{Log: log, t: t, wake: make(chan struct{}, 1)}
	cfg.Log, cfg.Pack, cfg.From, cfg.Stdout, cfg.Stderr, cfg.Wake = log.Path, log.Pack, log.Mark().Offset, &j.out, &j.out, j.wake
	go func() { j.err = FollowOutput(t.Context(), cfg) }()
	synctest.Wait()
	return j
}

// end commits the success of tasks that print their ids.
func (j *job) end(ids ...uint64) {
	for _, id := range ids {
		j.Put(logtest.Row(id, schema.Success), fmt.Sprint(id, " "), "")
	}
	j.Append()
	j.wake <- struct{}{}
}

func (j *job) expect(want string) {
	j.t.Helper()
	synctest.Wait()
	if got := j.out.String(); got != want || j.err != nil {
		j.t.Fatalf("printed %.200q (%v), want %.200q", got, j.err, want)
	}
	j.out.Reset()
}

func TestFinalAttemptsArePassedOnAsTheyEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := logtest.New(t)
		log.Put(logtest.Row(1, schema.Success), "an earlier run", "")
		log.Append()
		j := follow(t, log, FollowConfig{})
		retried := logtest.Row(2, schema.Failure)
		retried.Final = false
		j.Put(retried, "a first try", "")
		large := strings.Repeat("\x00\xff", 300_000)
		j.Put(logtest.Row(9, schema.Failure), large, "error ")
		j.end(3)
		j.expect(large + "error 3 ")
		j.Put(logtest.Row(2, schema.Success), "last", "")
		j.Append()
		close(j.wake)
		j.expect("last")
	})
}

func TestInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		skipped := map[uint64]bool{1: true}
		j := follow(t, logtest.New(t), FollowConfig{InOrder: true, Skip: func(id uint64) bool { return skipped[id] }})
		j.end(4, 3, 6)
		j.expect("")
		j.end(2)
		j.expect("2 3 4 ")
		skipped[5] = true
		j.end()
		j.expect("6 ")
		j.end(10, 3, 9) // 3 was replayed
		j.expect("3 ")
		close(j.wake)
		j.expect("9 10 ")
	})
}

func TestEarlierOutputIsPrintedOnceItIsKnownToCount(t *testing.T) {
	for inOrder, want := range map[bool]string{false: "one five 4 2 ", true: "one 2 4 five "} {
		synctest.Test(t, func(t *testing.T) {
			log := logtest.New(t)
			log.Put(logtest.Row(5, schema.Success), "five ", "")
			log.Put(logtest.Row(1, schema.Failure), "before a replay ", "")
			log.Put(logtest.Row(1, schema.Success), "one ", "")
			log.Put(logtest.Row(2, schema.Failure), "replayed in this run ", "")
			log.Put(logtest.Row(3, schema.Success), "removed ", "")
			log.Append()
			var known atomic.Bool
			j := follow(t, log, FollowConfig{
				InOrder: inOrder, Skip: func(id uint64) bool { return id == 3 },
				Ended: func() (*roaring.Bitmap, bool) { return roaring.BitmapOf(1, 2, 4, 5), known.Load() },
			})
			j.end(4, 2)
			j.expect("")
			known.Store(true)
			j.end()
			j.expect(want)
			close(j.wake)
			j.expect("")
		})
	}
}

func TestATaskThatIsSkippedForHavingJustEndedKeepsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := logtest.New(t)
		j := follow(t, log, FollowConfig{InOrder: true, Skip: func(uint64) bool {
			log.Put(logtest.Row(1, schema.Success), "1 ", "")
			return log.Commit() == nil
		}})
		j.end(2)
		j.expect("1 2 ")
	})
}

func TestInOrderBehindStragglers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tasks, second = 2 * maxRemembered, maxRemembered + 1000
		j := follow(t, logtest.New(t), FollowConfig{InOrder: true})
		var ids []uint64
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(tasks) {
			if id := uint64(i + 1); id != 1 && id != second {
				ids = append(ids, id)
			}
		}
		sequence := func(first, last int) string {
			var text strings.Builder
			for id := first; id <= last; id++ {
				fmt.Fprint(&text, id, " ")
			}
			return text.String()
		}
		j.end(ids...)
		j.expect("")
		j.end(1)
		j.expect(sequence(1, second-1))
		close(j.wake)
		j.expect(sequence(second+1, tasks))
	})
}

func TestFollowEndsWithItsReaderOrItsContext(t *testing.T) {
	log := logtest.New(t)
	log.Put(logtest.Row(1, schema.Success), "out", "")
	log.Append()
	reader, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	reader.Close()
	for _, inOrder := range []bool{false, true} {
		cfg := FollowConfig{Log: log.Path, Pack: log.Pack, Stdout: pipe, InOrder: inOrder}
		if err := FollowOutput(t.Context(), cfg); !errors.Is(err, syscall.EPIPE) {
			t.Errorf("a closed pipe gave %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := FollowOutput(ctx, cfg); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled context gave %v", err)
		}
	}
}
