package query

import (
	"strings"
	"testing"

	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestSearchRanksAndReadsAllOutput(t *testing.T) {
	log := logtest.New(t)
	put := func(id uint64, name string, exit int, signal, stdout string) {
		r := logtest.Row(id, schema.Failure)
		r.Name, r.Exit, r.Signal, r.Command = name, exit, signal, "./work"
		log.Put(r, stdout, "")
	}
	put(1, "fit.30", 1, "", "")
	put(2, "other", 3, "", "")
	put(3, "fit.300", schema.NoExit, "SIGSEGV", "")
	put(4, "fit.3", 37, "", "")
	// The word lies across two reads of the pack.
	put(5, "long", 1, "", strings.Repeat(".", 256<<10-3)+"DIVERGÉD"+strings.Repeat(".", 300))
	put(6, "3", 1, "", "")
	log.Append()
	queries := New(tally.Files{Log: log.Path, Pack: log.Pack})
	for _, test := range []struct {
		q    Query
		want string
	}{
		{Query{Search: "3"}, "3.1 6.1 1.1 2.1 4.1"},
		{Query{Search: "3", Offset: 1, Limit: 2}, "6.1 1.1"},
		{Query{Search: "fit.3"}, "4.1 1.1 3.1"},
		{Query{Search: "fit.3", Named: func(name string) bool { return name != "fit.3" }}, "1.1 3.1"},
		{Query{Search: "Exit 3"}, "2.1"},
		{Query{Search: "exit code 37"}, "4.1"},
		{Query{Search: "segv"}, "3.1"},
		{Query{Search: "divergéd"}, "5.1"},
		{Query{Search: "converged"}, ""},
	} {
		if page, _, err := readPage(t.Context(), queries, tally.Scope{}, test.q); err != nil || describe(page) != test.want {
			t.Errorf("%+v gave %q (%v), want %q", test.q, describe(page), err, test.want)
		}
	}
}
