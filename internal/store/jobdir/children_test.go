package jobdir

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"salvo/schema"
)

func TestAnotherAttemptAddsOnlyWhatIsNew(t *testing.T) {
	dir, err := Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var journal *Journal
	start := func() {
		if journal, err = dir.WriteJournal(); err == nil {
			err = journal.CatchUp()
		}
		if err != nil {
			t.Fatal(err)
		}
		opened := journal
		t.Cleanup(func() { opened.Close() })
	}
	add := func(parent uint32, attempt int, texts string, want ...uint32) {
		t.Helper()
		var token Token
		_, _ = rand.Read(token[:])
		b := schema.Batch{Token: token.WithParent(parent), Attempt: attempt}
		for text := range strings.FieldsSeq(texts) {
			b.Lines = append(b.Lines, schema.Line{Text: text})
		}
		receipt, err := journal.Accept(&b)
		got, again := receipt.AppendIDs(nil, len(want)), journal.Receipt(b.Token).AppendIDs(nil, len(want))
		if err != nil || !slices.Equal(got, want) || !slices.Equal(again, want) {
			t.Fatalf("attempt %d of task %d added %q as %v, then %v, with %v; want %v", attempt, parent, texts, got, again, err, want)
		}
	}
	start()
	add(7, 1, "a a b", 1, 2, 3)
	add(7, 1, "a", 4) // on purpose
	add(8, 1, "a", 5)
	add(7, 2, "b a", 3, 1) // in another order, and cut elsewhere
	add(7, 2, "c a a a", 6, 2, 4, 7)
	add(7, 1, "c", 6) // the first attempt was not quite dead
	start()
	add(7, 2, "a a a a a c", 1, 2, 4, 7, 8, 6) // a crash has handed the number on
}
