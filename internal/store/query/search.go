package query

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// search is Each for a query with a Search. It reads output only until it has the rows that are asked for.
func (l *Log) search(ctx context.Context, scope tally.Scope, q Query, fn func(*schema.Result) error) error {
	among, err := l.IDs(ctx, scope, q.Filter)
	if err != nil {
		return err
	}
	if q.Among != nil {
		among.And(q.Among)
	}
	pack := tasklog.NewPack(l.files.Pack)
	defer pack.Close()
	id, _ := strconv.ParseUint(strings.TrimPrefix(q.Search, "#"), 10, 32)
	text := newTextSearch(q.Search)
	passed := 0
	for _, rank := range []struct {
		ids   *roaring.Bitmap
		sieve tasklog.Sieve
		finds func(*schema.Result) bool
	}{
		{roaring.BitmapOf(uint32(id)), tasklog.Sieve{}, func(*schema.Result) bool { return true }},
		{among, tasklog.Sieve{Filter: schema.Filter{Names: schema.Globs{q.Search}}}, func(r *schema.Result) bool { return r.Name == q.Search }},
		{among, tasklog.Sieve{Text: text.lower, OrExit: text.exit}, func(r *schema.Result) bool { return text.inRow(r) || text.inOutput(ctx, pack, r) }},
	} {
		page := roaring.New()
		err := l.index.Search(ctx, roaring.And(rank.ids, among), tasklog.AllRows, rank.sieve, func(r *schema.Result) error {
			if !among.Contains(uint32(r.ID)) || !q.takesName(r) || !rank.finds(r) {
				return ctx.Err()
			}
			among.Remove(uint32(r.ID))
			if passed++; passed > q.Offset {
				page.Add(uint32(r.ID))
			}
			if q.Limit > 0 && passed == q.Offset+q.Limit {
				return errEnough
			}
			return nil
		})
		enough := errors.Is(err, errEnough)
		if err == nil || enough {
			err = l.index.Walk(ctx, page, tasklog.LastRow, fn)
		}
		if err != nil || enough {
			return err
		}
	}
	return nil
}

// Ranker returns the Search for records that are not in the log. It tells whether the search finds one, and
// how early such a task comes: by its id, by its name, or by any text.
func (q Query) Ranker() func(*schema.Result) (rank int, found bool) {
	id, _ := strconv.ParseUint(strings.TrimPrefix(q.Search, "#"), 10, 32)
	text := newTextSearch(q.Search)
	return func(r *schema.Result) (int, bool) {
		if r.ID == id {
			return 0, true
		} else if r.Name == q.Search {
			return 1, true
		}
		return 2, text.inRow(r)
	}
}

type textSearch struct {
	lower string
	exit  string // the code other than 0 that the text names, if it does
}

func newTextSearch(text string) textSearch {
	s := textSearch{lower: strings.ToLower(text)}
	if code, _ := strconv.ParseUint(strings.TrimPrefix(strings.TrimPrefix(s.lower, "exit "), "code "), 10, 8); code > 0 {
		s.exit = strconv.Itoa(int(code))
	}
	return s
}

func (s textSearch) inRow(r *schema.Result) bool {
	in := func(text string) bool { return strings.Contains(strings.ToLower(text), s.lower) }
	return in(r.Command) || in(r.Name) || in(r.Output) || in(r.Reason) || in(r.Host) || in(string(r.Status)) || in(r.Signal) ||
		slices.ContainsFunc(r.Labels, in) || s.exit != "" && s.exit == strconv.Itoa(r.Exit)
}

// inOutput looks through output that is longer than the row's copy. What cannot be read has no match.
func (s textSearch) inOutput(ctx context.Context, pack *tasklog.Pack, r *schema.Result) bool {
	return r.StdoutBytes+r.StderrBytes > int64(len(r.Output)) &&
		slices.ContainsFunc([]tasklog.Section{tasklog.Stderr(r), tasklog.Stdout(r)}, func(stream tasklog.Section) bool {
			return errors.Is(pack.Copy(&finder{ctx: ctx, text: []byte(s.lower)}, stream), errFound)
		})
}

var errFound = errors.New("the text was found")

// finder fails with errFound once it has been written a text, in any letter case.
type finder struct {
	ctx  context.Context
	text []byte // in lower case
	last []byte // the end of what came before, in which a match may begin
}

func (f *finder) Write(p []byte) (int, error) {
	f.last = append(f.last, p...)
	if bytes.Contains(bytes.ToLower(f.last), f.text) {
		return 0, errFound
	}
	f.last = slices.Delete(f.last, 0, max(0, len(f.last)-utf8.UTFMax*len(f.text)))
	return len(p), f.ctx.Err()
}
