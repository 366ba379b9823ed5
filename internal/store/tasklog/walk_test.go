package tasklog_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

type attempt struct {
	id     uint64
	number int
}

func walk(t *testing.T, x *tasklog.Index, ids *roaring.Bitmap, rows tasklog.Which) (got []attempt) {
	t.Helper()
	must(t, x.Walk(t.Context(), ids, rows, func(r *schema.Result) error {
		got = append(got, attempt{r.ID, r.Attempt})
		return nil
	}))
	return got
}

func TestWalkSortsAnyLog(t *testing.T) {
	const rows = 60_000
	random := rand.New(rand.NewPCG(1, 2))
	for name, idOf := range map[string]func(row uint64) uint64{
		"nearly sorted": func(row uint64) uint64 { return 1 + row + random.Uint64N(500) },
		"backwards":     func(row uint64) uint64 { return rows - row },
		"shuffled":      func(uint64) uint64 { return 1 + random.Uint64N(4*rows) },
		"sparse":        func(row uint64) uint64 { return math.MaxUint32 - row%7*600_000_000 },
	} {
		t.Run(name, func(t *testing.T) {
			log := logtest.New(t)
			x := tasklog.NewIndex(log.Path, 0)
			var all []attempt
			for row := range uint64(rows) {
				r := logtest.Row(idOf(row), schema.Success)
				r.Attempt = int(row) + 1
				log.Add(&r, nil)
				all = append(all, attempt{r.ID, r.Attempt})
				if row == rows/3 { // the index must grow with the log
					log.Append()
					walk(t, x, roaring.New(), tasklog.LastRow)
				}
			}
			log.Append()
			slices.SortStableFunc(all, func(a, b attempt) int { return cmp.Compare(a.id, b.id) })
			if !slices.Equal(walk(t, x, nil, tasklog.AllRows), all) {
				t.Error("all rows differ")
			}
			var last []attempt
			ids := roaring.New()
			for i, a := range all {
				if a.id%3 == 0 && (i == len(all)-1 || all[i+1].id != a.id) {
					last = append(last, a)
					ids.Add(uint32(a.id))
				}
			}
			if len(last) == 0 || !slices.Equal(walk(t, x, ids, tasklog.LastRow), last) {
				t.Error("last rows differ")
			}
		})
	}
}

func TestWalkRereadsRowsTooLongToHold(t *testing.T) {
	log := logtest.New(t)
	var want []attempt
	for id := range uint64(40) {
		r := logtest.Row(40-id, schema.Success)
		r.Command = strings.Repeat("x", 1<<20)
		log.Add(&r, nil)
		want = append(want, attempt{id + 1, 1})
	}
	log.Append()
	if got := walk(t, tasklog.NewIndex(log.Path, 0), nil, tasklog.LastRow); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestWalkAcrossDamageAndRepair(t *testing.T) {
	log := logtest.New(t)
	second := logtest.Row(1, schema.Success)
	second.Attempt = 2
	log.Append(logtest.Row(1, schema.Failure), second, logtest.Row(2, schema.Success))
	edit(t, log.Path, func(b []byte) []byte { return []byte(strings.Replace(string(b), "success", "succ\x00ss", 1)) })
	x := tasklog.NewIndex(log.Path, 0)
	want := []attempt{{1, 1}, {2, 1}}
	if got := walk(t, x, nil, tasklog.LastRow); !slices.Equal(got, want) {
		t.Errorf("before the repair: %v", got)
	}
	logtest.At(t, log.Path, log.Pack).Append(logtest.Row(90_000, schema.Success))
	if got := walk(t, x, nil, tasklog.LastRow); !slices.Equal(got, append(want, attempt{90_000, 1})) {
		t.Errorf("after the repair: %v", got)
	}
	must(t, os.Remove(log.Path))
	if got := walk(t, x, nil, tasklog.LastRow); len(got) > 0 {
		t.Errorf("without a log: %v", got)
	}
}
