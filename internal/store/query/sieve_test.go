package query

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"

	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

// textOf draws short texts from pieces, so that two are often alike.
func textOf(pieces ...string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 3).Draw(t, "pieces"), "")
	})
}

// awkward has what the log escapes, what looks like an escape, and letters whose
// other case has another length.
var awkward = []string{"a", "A", "k", "n", "-", ",", "\t", "\n", `\`, "x2d", "É", "\u212a", "\xff", "/", "[a]", "1", "eight by"}

func TestFiltersFindAwkwardCells(t *testing.T) {
	text := textOf(awkward...)
	rapid.Check(t, func(rt *rapid.T) {
		rows := make([]schema.Result, 30)
		for i := range rows {
			r := logtest.Row(rapid.Uint64Range(1, 12).Draw(rt, "id"), schema.Success)
			r.Attempt, r.Name, r.Host, r.Command = i+1, text.Draw(rt, "name"), text.Draw(rt, "host"), text.Draw(rt, "command")
			r.Labels = rapid.SliceOfN(text, 0, 2).Draw(rt, "labels")
			rows[i] = r
		}
		log := logOf(t, rows...)
		if rapid.Bool().Draw(rt, "reversed") {
			reverseColumns(t, log.files.Log)
		}
		slices.SortStableFunc(rows, func(a, b schema.Result) int { return int(a.ID) - int(b.ID) })
		some := rapid.SampledFrom(rows).Draw(rt, "some row")
		pattern := textOf(append([]string{"*", "*", "*", "?", "[!a]", "[a-n]", `\-`, "]", some.Name}, awkward...)...)
		for _, q := range []Query{
			{Filter: schema.Filter{Names: schema.Globs{some.Name, text.Draw(rt, "other name")}}},
			{Filter: schema.Filter{Names: schema.Globs{pattern.Draw(rt, "glob")}}},
			{Filter: schema.Filter{Names: schema.Globs{"*" + pattern.Draw(rt, "inner glob") + "*"}}},
			{Filter: schema.Filter{Hosts: []string{some.Host, "other"}}},
			{Filter: schema.Filter{Labels: append([]string{"other"}, some.Labels[len(some.Labels)/2:]...)}},
		} {
			for _, q.Attempts = range []bool{false, true} {
				var want []schema.Result
				for i, r := range rows {
					if isLast := i == len(rows)-1 || rows[i+1].ID != r.ID; (isLast || q.Attempts) && q.Filter.Match(&r) {
						want = append(want, r)
					}
				}
				if got, _, err := readPage(t.Context(), log, tally.Scope{}, q); err != nil || describe(got) != describe(want) {
					rt.Fatalf("%#v gave %q (%v), want %q", q, describe(got), err, describe(want))
				}
			}
		}
		for _, search := range []string{text.Draw(rt, "search"), some.Command} {
			got, want := roaring.New(), roaring.New()
			for _, r := range rows {
				if newTextSearch(search).inRow(&r) || search == fmt.Sprint(r.ID) {
					want.Add(uint32(r.ID))
				}
			}
			page, _, err := readPage(t.Context(), log, tally.Scope{}, Query{Search: search})
			for _, r := range page {
				got.Add(uint32(r.ID))
			}
			if err != nil || !got.Equals(want) || len(page) != int(want.GetCardinality()) {
				rt.Fatalf("%q found %q (%v), want %v", search, describe(page), err, want)
			}
		}
	})
}

func editLog(t *testing.T, path string, edit func(string) string) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, []byte(edit(string(text))), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// reverseColumns saves a log with CRLF and its columns in another order, with the name at the end of the line.
func reverseColumns(t *testing.T, path string) {
	editLog(t, path, func(text string) (edited string) {
		for line := range strings.Lines(text) {
			cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			name := slices.Index(tasklog.Columns(), "name")
			cells[0], cells[name] = cells[name], cells[0]
			slices.Reverse(cells)
			edited += strings.Join(cells, "\t") + "\r\n"
		}
		return edited
	})
}

func TestOnlyTheLastWholeRowDecides(t *testing.T) {
	var rows []schema.Result
	for i, host := range []string{"n1", "n2", "n2", "n1", "n1", "damaged", "n2", "n1"} {
		r := logtest.Row(uint64(i/2+1), schema.Success)
		r.Attempt, r.Host = i%2+1, host
		rows = append(rows, r)
	}
	rows[7].Name = "damaged"
	log := logOf(t, rows...)
	editLog(t, log.files.Log, func(text string) string { return strings.ReplaceAll(text, "damaged", "\x00") })
	got, _, err := readPage(t.Context(), log, tally.Scope{}, Query{Filter: schema.Filter{Hosts: []string{"n1"}}})
	if want := "2.2 3.1"; err != nil || describe(got) != want {
		t.Errorf("got %q (%v), want %q", describe(got), err, want)
	}
}
