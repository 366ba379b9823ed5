package intake

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Few texts, so that most lines are repeats.
var anyLine = rapid.SampledFrom([]schema.Line{
	{Text: "a"}, {Text: "b"}, {Text: "c"}, {Text: "a "}, {Text: "A"}, {Text: "a", Fault: "too long"}, {Fault: "a NUL"},
})

// edit changes a few lines of a file, and may move all the others.
func edit(t *rapid.T, lines []schema.Line) []schema.Line {
	lines = slices.Clone(lines)
	for range rapid.IntRange(0, 3).Draw(t, "edits") {
		from := rapid.IntRange(0, len(lines)).Draw(t, "from")
		to := rapid.IntRange(from, min(from+4, len(lines))).Draw(t, "to")
		lines = slices.Replace(lines, from, to, rapid.SliceOfN(anyLine, 0, 6).Draw(t, "new")...)
	}
	if rapid.IntRange(0, 4).Draw(t, "shuffle") == 4 {
		lines = rapid.Permutation(lines).Draw(t, "order")
	}
	return lines
}

// model holds, for each text, the ids of its occurrences in order.
type model map[schema.Line][]uint32

// match gives the nth occurrence of a text the nth id that the text ever had.
func (m model) match(lines []schema.Line) (ids []uint32) {
	seen := map[schema.Line]int{}
	for _, line := range lines {
		ids = append(ids, 0)
		if n := seen[line]; n < len(m[line]) {
			ids[len(ids)-1] = m[line][n]
		}
		seen[line]++
	}
	return ids
}

func TestLinesMatchByTextAndOccurrenceAcrossEdits(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(folder))
		must(t, os.Mkdir(folder, 0o700))
		journal, err := (&jobdir.Dir{Path: folder}).WriteJournal()
		must(t, err)
		defer journal.Close()
		history, file := model{}, rapid.SliceOfN(anyLine, 0, 30).Draw(t, "file")
		for range 5 {
			want := history.match(file)
			known, _ := journal.IDs()
			m := newKnown(journal, known).matcher()
			var got []uint32
			for batch := range slices.Chunk(file, rapid.IntRange(1, 12).Draw(t, "batch")) {
				today := slices.Clone(batch)
				for i := range today { // where a line stands does not matter
					today[i].Number = rapid.Int64Min(1).Draw(t, "line")
				}
				got, err = m.match(got, today)
				must(t, err)
				// As in a job, new lines and added tasks reach the journal during the pass.
				for i, id := range got[len(got)-len(batch):] {
					if id == 0 {
						id, err := journal.Append(today[i:i+1], jobdir.Token{})
						must(t, err)
						history[batch[i]] = append(history[batch[i]], uint32(id))
					}
				}
				if rapid.Bool().Draw(t, "add") {
					_, err = journal.Append(batch, jobdir.Token{1})
					must(t, err)
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("matched %v, want %v", got, want)
			}
			checkCounts(t, m, want)
			file = edit(t, file)
		}
	})
}

func checkCounts(t *rapid.T, m *matcher, ids []uint32) {
	kept := slices.DeleteFunc(slices.Sorted(slices.Values(ids)), func(id uint32) bool { return id == 0 })
	inserted := slices.Contains(ids[:len(kept)], 0)
	got := fmt.Sprint(m.seen.ToArray(), m.lines, m.fresh, m.left, m.inserted)
	if want := fmt.Sprint(kept, len(ids), len(ids)-len(kept), int(m.known.ids.GetCardinality())-len(kept), inserted); got != want {
		t.Fatalf("seen, lines, fresh, left and inserted are %s, want %s", got, want)
	}
}

// The table costs memory for every task of the job.
func TestAFileThatOnlyGrewNeedsNoTable(t *testing.T) {
	journal, err := (&jobdir.Dir{Path: t.TempDir()}).WriteJournal()
	must(t, err)
	defer journal.Close()
	file := []schema.Line{{Text: "a"}, {Text: "b"}, {Text: "a"}}
	_, err = journal.Append(file[:2], jobdir.Token{})
	must(t, err)
	input, _ := journal.IDs()
	k := newKnown(journal, input)
	k.table = func() ([]entry, error) { return nil, os.ErrInvalid }
	if ids, err := k.matcher().match(nil, file); err != nil || !slices.Equal(ids, []uint32{1, 2, 0}) {
		t.Errorf("matched %v, %v", ids, err)
	}
}

func TestSearchNearFindsEveryAnswerFromEveryGuess(t *testing.T) {
	for _, n := range []int{0, 1, 2, 17, 100} {
		for want := range n + 1 {
			for guess := -3; guess < n+3; guess++ {
				if got := searchNear(n, guess, func(i int) bool { return i >= want }); got != want {
					t.Fatalf("among %d from %d: got %d, want %d", n, guess, got, want)
				}
			}
		}
	}
}
