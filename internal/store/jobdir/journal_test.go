package jobdir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"salvo/schema"

	"pgregory.net/rapid"
)

var anyLine = rapid.Custom(func(t *rapid.T) schema.Line {
	return schema.Line{
		Number: rapid.Int64Min(0).Draw(t, "number"), Barrier: schema.Barrier(rapid.IntRange(0, 2).Draw(t, "barrier")),
		Text: string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")), Fault: rapid.SampledFrom([]string{"", "too long"}).Draw(t, "fault"),
	}
})

// written is a journal's bytes, with what went into each of its frames.
type written struct {
	data    []byte
	batches [][]schema.Line
	added   []bool
	ends    []int
}

func reopen(t tester, d *Dir) *Journal {
	t.Helper()
	j, err := d.WriteJournal()
	must(t, err)
	must(t, j.CatchUp())
	return j
}

func writeJournal(t *rapid.T, d *Dir) (w written) {
	must(t, os.RemoveAll(d.file(journalFile)))
	j := reopen(t, d)
	defer j.Close()
	w.batches = rapid.SliceOfN(rapid.SliceOfN(anyLine, 1, 4), 1, 5).Draw(t, "batches")
	for i, batch := range w.batches {
		var token Token
		if w.added = append(w.added, rapid.Bool().Draw(t, "added")); w.added[i] {
			token[15] = byte(i + 1)
		}
		first, err := j.Append(batch, token)
		if must(t, err); first != uint64(len(w.lines(i))+1) {
			t.Fatalf("batch %d starts at id %d", i, first)
		}
		w.ends = append(w.ends, int(j.end.Load()))
	}
	var err error
	w.data, err = os.ReadFile(d.file(journalFile))
	must(t, err)
	return w
}

// lines returns the tasks of the first n frames.
func (w written) lines(n int) []schema.Line { return slices.Concat(w.batches[:n]...) }

// wholeBefore returns how many frames end at or before a byte.
func (w written) wholeBefore(at int) int {
	n, _ := slices.BinarySearch(w.ends, at+1)
	return n
}

func wantLines(t tester, j *Journal, want []schema.Line) {
	t.Helper()
	var got []schema.Line
	for r := j.Reader(); ; {
		frame, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if must(t, err); frame.First != uint64(len(got)+1) {
			t.Fatalf("a frame starts at id %d after %d tasks", frame.First, len(got))
		}
		got = frame.Lines(got)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the journal holds\n%+v, want\n%+v", got, want)
	}
}

func TestTheJournalGivesBackTasksAndWhereTheyCameFrom(t *testing.T) {
	d := newDir(t)
	rapid.Check(t, func(t *rapid.T) {
		w, j := writeJournal(t, d), reopen(t, d)
		defer j.Close()
		wantLines(t, j, w.lines(len(w.batches)))
		input, added := j.IDs()
		for i := range w.batches {
			first := uint32(len(w.lines(i)) + 1)
			for id := first; int(id) <= len(w.lines(i+1)); id++ {
				if added.Contains(id) != w.added[i] || input.Contains(id) == w.added[i] {
					t.Fatalf("task %d, added %v: input %v, added %v", id, w.added[i], input, added)
				}
			}
			if found := j.Find(Token{15: byte(i + 1)}); w.added[i] && found != uint64(first) || !w.added[i] && found != 0 {
				t.Fatalf("the token of batch %d finds %d", i, found)
			}
		}
		if last, count := j.Count(); last != input.GetCardinality()+count || count != added.GetCardinality() {
			t.Fatalf("counted %d tasks, %d added", last, count)
		}
	})
}

func TestATornTailCostsOnlyItsOwnFrames(t *testing.T) {
	d := newDir(t)
	rapid.Check(t, func(t *rapid.T) {
		w := writeJournal(t, d)
		size := rapid.IntRange(0, len(w.data)).Draw(t, "size")
		filler := rapid.SampledFrom([]string{"", strings.Repeat("\x00", 4096), strings.Repeat("\xff", 4096)}).Draw(t, "filler")
		torn := append(slices.Clone(w.data[:size]), filler...)
		for size < min(len(torn), len(w.data)) && torn[size] == w.data[size] {
			size++
		}
		must(t, os.WriteFile(d.file(journalFile), torn, 0o600))
		kept, j := w.lines(w.wholeBefore(size)), reopen(t, d)
		defer j.Close()
		wantError(t, j.CutTail(uint64(len(kept)+1)), "is damaged after task") // as when a lost task has a row
		must(t, j.CutTail(uint64(len(kept))))
		next := schema.Line{Text: "next"}
		_, err := j.Append([]schema.Line{next}, Token{})
		must(t, err)

		reader, err := d.Journal()
		must(t, err)
		defer reader.Close()
		wantLines(t, reader, append(kept, next))
	})
}

// The input's tasks can be read again, but added ones are nowhere else.
func TestDamageNeverCutsOffAddedTasksThatAreWhole(t *testing.T) {
	d := newDir(t)
	rapid.Check(t, func(t *rapid.T) {
		w := writeJournal(t, d)
		at := rapid.IntRange(0, len(w.data)-1).Draw(t, "at")
		w.data[at] ^= rapid.ByteMin(1).Draw(t, "bits")
		must(t, os.WriteFile(d.file(journalFile), w.data, 0o600))
		whole, j := w.wholeBefore(at), reopen(t, d)
		defer j.Close()
		wantLines(t, j, w.lines(whole))
		if err := j.CutTail(0); slices.Contains(w.added[whole+1:], true) {
			wantError(t, err, "is damaged after task")
			if after, _ := os.ReadFile(d.file(journalFile)); !slices.Equal(after, w.data) {
				t.Fatalf("a journal that was refused has changed")
			}
		} else {
			must(t, err)
		}
	})
}

func TestReadersFollowAppends(t *testing.T) {
	d := newDir(t)
	j, other := reopen(t, d), reopen(t, d)
	defer j.Close()
	defer other.Close()
	follower, long := j.Reader(), schema.Line{Text: strings.Repeat("x", placeEvery/4)}
	const tasks = 20
	for id := uint64(1); id < tasks; id += 2 {
		if _, err := follower.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("at the end: %v", err)
		}
		_, err := other.Append([]schema.Line{long, long}, Token{1})
		must(t, errors.Join(err, j.CatchUp()))
		if frame, err := follower.Next(); err != nil || frame.First != id || frame.End() != id+2 {
			t.Fatalf("got tasks %d to %d, %v; want from %d", frame.First, frame.End(), err, id)
		}
	}
}

func TestAnyTasksCanBeFetchedInAnyOrder(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		j := reopen(t, newDir(t))
		defer j.Close()
		var all []schema.Line
		for batch := range rapid.IntRange(1, 12).Draw(rt, "batches") {
			lines := make([]schema.Line, rapid.IntRange(1, 9).Draw(rt, "lines"))
			for i := range lines {
				size := rapid.SampledFrom([]int{1, 200, placeEvery, fetchBytes / 3}).Draw(rt, "size")
				lines[i] = schema.Line{
					Number: int64(len(all) + i), Text: fmt.Sprintf("%*d", size, len(all)+i), Fault: strings.Repeat("f", i%2),
					Barrier: schema.Barrier(rapid.IntRange(0, 2).Draw(rt, "barrier")),
				}
			}
			_, err := j.Append(lines, Token{byte(batch % 2)})
			must(t, err)
			_, err = j.AppendBatch(&schema.Batch{Token: Token{9, byte(batch)}})
			must(t, err)
			all = append(all, lines...)
		}
		fetcher, barriers := j.Fetcher(), j.Barriers()
		for ids := rapid.SliceOf(rapid.Uint32Range(1, uint32(len(all)))).Draw(rt, "ids"); len(ids) > 0; {
			got, err := fetcher.Fetch(nil, ids)
			must(t, err)
			for i, line := range got {
				id := ids[i]
				if line != all[id-1] || barriers.All.Contains(id) != (line.Barrier > 0) || barriers.Checks.Contains(id) != (line.Barrier == schema.BarrierCheck) {
					rt.Fatalf("task %d is not as it was appended", id)
				}
			}
			ids = ids[len(got):]
		}
		if _, err := fetcher.Fetch(nil, []uint32{uint32(len(all) + 1)}); err == nil {
			rt.Fatal("a task past the end was fetched")
		}
	})
}

func TestAFullJournalRefusesTheWholeBatch(t *testing.T) {
	j := reopen(t, newDir(t))
	defer j.Close()
	j.last = MaxTasks - 1
	if _, err := j.Append(make([]schema.Line, 2), Token{}); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	if id, err := j.Append(make([]schema.Line, 1), Token{}); id != MaxTasks || err != nil {
		t.Errorf("the last id is %d, %v", id, err)
	}
}
