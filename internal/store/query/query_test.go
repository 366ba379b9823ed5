package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"

	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func logOf(t *testing.T, rows ...schema.Result) *Log {
	log := logtest.New(t)
	log.Append(rows...)
	return New(tally.Files{Log: log.Path, Pack: log.Pack})
}

func describe(rows []schema.Result) string {
	var items []string
	for _, r := range rows {
		items = append(items, fmt.Sprintf("%d.%d", r.ID, r.Attempt))
	}
	return strings.Join(items, " ")
}

func readPage(ctx context.Context, log *Log, scope tally.Scope, q Query) (rows []schema.Result, more bool, err error) {
	more, err = log.Page(ctx, scope, q, func(r *schema.Result) { rows = append(rows, *r) })
	return rows, more, err
}

func TestPagesAgreeWithFilteringEveryRow(t *testing.T) {
	some := func(t *rapid.T, name string, values ...string) []string {
		return rapid.SampledFrom([][]string{nil, nil, nil, values[:1], values}).Draw(t, name)
	}
	rapid.Check(t, func(rt *rapid.T) {
		var rows []schema.Result
		byID := make([][]schema.Result, 21)
		for range rapid.IntRange(0, 60).Draw(rt, "rows") {
			id := rapid.Uint64Range(1, 20).Draw(rt, "id")
			task := schema.Task{ID: id, Attempt: len(byID[id]) + 1, Retries: int(id % 2), Labels: some(rt, "labels", "a", "b")}
			r := task.Result(rapid.SampledFrom(schema.Statuses()).Draw(rt, "status"), "")
			r.Host = rapid.SampledFrom([]string{"n1", "n2", "n3"}).Draw(rt, "host")
			rows, byID[id] = append(rows, r), append(byID[id], r)
		}
		scope := tally.Scope{Removed: roaring.BitmapOf(3, 4)}
		q := Query{
			Filter: schema.Filter{
				IDs:      rapid.SampledFrom([][]schema.Range{nil, {{First: 2, Last: 9}, {First: 15, Last: 1 << 40}}}).Draw(rt, "ids"),
				Statuses: rapid.SliceOfN(rapid.SampledFrom(schema.Statuses()), 0, 4).Draw(rt, "statuses"),
				Failed:   rapid.Bool().Draw(rt, "failed"), Labels: some(rt, "label", "b", "a"), Hosts: some(rt, "hosts", "n1", "n2"),
			},
			Attempts: rapid.Bool().Draw(rt, "attempts"), Offset: rapid.IntRange(0, 4).Draw(rt, "offset"), Limit: rapid.IntRange(1, 9).Draw(rt, "limit"),
		}
		var want []schema.Result
		wantIDs := roaring.New()
		for id, attempts := range byID {
			for i, r := range attempts {
				isLast := i == len(attempts)-1 && !scope.Removed.ContainsInt(id)
				if q.Filter.Match(&r) && (isLast || q.Attempts) {
					want = append(want, r)
				}
				if q.Filter.Match(&r) && isLast {
					wantIDs.AddInt(id)
				}
			}
		}
		log := logOf(t, rows...)
		page, more, err := readPage(t.Context(), log, scope, q)
		wantPage := describe(want[min(len(want), q.Offset):min(len(want), q.Offset+q.Limit)])
		if err != nil || describe(page) != wantPage || more != (len(want) > q.Offset+q.Limit) {
			rt.Fatalf("got %q (more %v, %v), want %q", describe(page), more, err, wantPage)
		}
		if ids, err := log.IDs(t.Context(), scope, q.Filter); err != nil || !ids.Equals(wantIDs) {
			rt.Fatalf("got %v (%v), want %v", ids, err, wantIDs)
		}
	})
}

func TestSearchAndCause(t *testing.T) {
	rows := []schema.Result{
		logtest.Failure(1, "Disk FULL at 12"), logtest.Failure(2, "no licence"), logtest.Failure(3, "Disk FULL at 9"),
		logtest.Failure(4, "Disk FULL at 7"), logtest.Row(4, schema.Success),
	}
	rows[1].Name, rows[1].Command, rows[4].Attempt = "Élan", "true", 2
	log := logOf(t, rows...)
	counted, err := tally.Load(log.files, tally.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	disk := schema.Filter{Causes: []string{counted.Groups()[0].Key}}
	for _, test := range []struct {
		q    Query
		want string
	}{
		{Query{Search: "disk full"}, "1.1 3.1 4.2"},
		{Query{Search: "disk full", Offset: 1}, "3.1 4.2"},
		{Query{Search: "éLAN"}, "2.1"},
		{Query{Search: "2"}, "2.1 1.1"},
		{Query{Filter: schema.Filter{Names: schema.Globs{"É*"}}}, "2.1"},
		{Query{Filter: disk}, "1.1 3.1"},
		{Query{Filter: disk, Attempts: true}, "1.1 3.1"},
		{Query{Filter: disk, Search: "at 9"}, "3.1"},
	} {
		if page, _, err := readPage(t.Context(), log, tally.Scope{}, test.q); err != nil || describe(page) != test.want {
			t.Errorf("%+v gave %q (%v), want %q", test.q, describe(page), err, test.want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := readPage(ctx, log, tally.Scope{}, Query{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled query gave %v", err)
	}
}

func TestParse(t *testing.T) {
	if ids, err := ParseIDs("3,10-20, 7\n8"); err != nil || fmt.Sprint(ids) != "[{3 3} {10 20} {7 7} {8 8}]" {
		t.Errorf("got %v, %v", ids, err)
	}
	for _, text := range []string{"0", "x", "3-", "-3", "1-2-3", "9-2", "4294967296", "1.5"} {
		if _, err := ParseIDs(text); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%q gave %v", text, err)
		}
	}
	if got, err := ParseStatuses("Failure,lost"); err != nil || !slices.Equal(got, []schema.Status{schema.Failure, schema.Lost}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ParseStatuses("failed"); err == nil || !strings.Contains(err.Error(), "failure, timeout") {
		t.Errorf("an unknown status gave %v", err)
	}
}

func TestListsOfNames(t *testing.T) {
	names := []string{"a", "b", "a,b", "c d", "[!", "x1"}
	for want, given := range map[string][][]string{
		"a|b":     {{"a", "b"}, {"a,", "b"}, {"[a,b]"}},
		"a|b|a,b": {{"a,b"}},
		"a,b":     {{`a\,b`}, {"a[,]b"}},
		"b|c d":   {{"b, c d"}},
		"b":       {{"[!a]"}, {"[^a]"}},
		"[!|x1":   {{`\[!,x[0-9]`}},
	} {
		for _, values := range given {
			f, err := ParseFilter(map[string][]string{"name": values})
			got := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !f.Names.Match(name) })
			if err != nil || strings.Join(got, "|") != want {
				t.Errorf("%q selects %q (%v), want %s", values, got, err, want)
			}
		}
	}
	for _, value := range []string{"", ",", " ", "a,fit.[0"} {
		if _, err := ParseFilter(map[string][]string{"name": {value}}); err == nil {
			t.Errorf("%q was accepted", value)
		}
	}
}
