package names

import (
	"slices"
	"sort"
)

// maxPage is the most entries that one insertion moves.
const maxPage = 128

type entry struct {
	key   string
	value uint64
}

// recent holds entries in memory, sorted by key across pages that are never empty.
type recent struct {
	pages        [][]entry
	count, bytes int
}

// seek returns the place of the first entry whose key is not below key. If there is
// none, that is the end of the last page.
func (r *recent) seek(key string) (page, at int) {
	page = sort.Search(len(r.pages)-1, func(i int) bool { return r.pages[i][len(r.pages[i])-1].key >= key })
	entries := r.pages[page]
	return page, sort.Search(len(entries), func(i int) bool { return entries[i].key >= key })
}

func (r *recent) add(e entry) {
	r.count++
	r.bytes += len(e.key)
	if len(r.pages) == 0 {
		r.pages = [][]entry{{e}}
		return
	}
	page, at := r.seek(e.key)
	entries := slices.Insert(r.pages[page], at, e)
	if r.pages[page] = entries; len(entries) == maxPage {
		r.pages[page] = entries[:maxPage/2]
		r.pages = slices.Insert(r.pages, page+1, append(make([]entry, 0, maxPage), entries[maxPage/2:]...))
	}
}

// scan visits entries in order until visit returns false. It starts with the first
// whose key is not below from, or up to back entries before that one.
func (r *recent) scan(from string, back int, visit func(entry) bool) {
	if r.count == 0 {
		return
	}
	page, at := r.seek(from)
	for at -= back; at < 0 && page > 0; at += len(r.pages[page]) {
		page--
	}
	for at = max(at, 0); page < len(r.pages); page, at = page+1, 0 {
		for _, e := range r.pages[page][at:] {
			if !visit(e) {
				return
			}
		}
	}
}

// estimate returns about how many keys lie between from and to.
func (r *recent) estimate(from, to string) int {
	if r.count == 0 {
		return 0
	}
	first, start := r.seek(from)
	last, end := r.seek(to)
	return (last-first)*maxPage + end - start
}
