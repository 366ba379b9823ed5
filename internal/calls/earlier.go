package calls

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// successes holds the outcome of each task whose last final row is a success, by its id.
type successes []outcome

func (s *successes) note(r *schema.Result) error {
	if r.Final && r.Status == schema.Success {
		*s = append(*s, make(successes, max(0, int(r.ID)+1-len(*s)))...)
		(*s)[r.ID] = outcomeOf(r)
	} else if r.Final && r.ID < uint64(len(*s)) {
		(*s)[r.ID] = outcome{}
	}
	return nil
}

func (s successes) has(id uint64) bool { return id < uint64(len(s)) && s[id] != outcome{} }

// earlier has the results of earlier runs. Each is given to one call of this run at most, so the
// third of some equal calls gets the third result, or runs.
type earlier struct {
	outcomes successes // never changed once it is read
	keys     []keyed   // in the order of keys, and then of ids
	pack     *tasklog.Pack
}

type keyed struct {
	key key
	id  uint32
	// taken counts, in the first of some equal keys, those that have been looked at.
	taken uint32
}

// readEarlier leaves out the tasks that are used.
func readEarlier(journal *jobdir.Journal, files *private, used *roaring.Bitmap) (*earlier, error) {
	e := &earlier{pack: tasklog.NewPack(files.pack)}
	if _, err := tasklog.Scan(files.log, 0, e.outcomes.note); err != nil {
		return nil, err
	}
	e.keys = make([]keyed, 0, len(e.outcomes))
	var lines []schema.Line
	for frames := journal.Reader(); ; {
		frame, err := frames.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		lines = frame.Lines(lines[:0])
		for i, line := range lines {
			id := frame.First + uint64(i)
			if k, ok := keyOf(line.Text); ok && e.outcomes.has(id) && !used.Contains(uint32(id)) {
				e.keys = append(e.keys, keyed{key: k, id: uint32(id)})
			}
		}
	}
	slices.SortFunc(e.keys, func(a, b keyed) int { return cmp.Or(bytes.Compare(a.key[:], b.key[:]), cmp.Compare(a.id, b.id)) })
	return e, nil
}

// take returns the next task with that key whose result still holds, or 0.
func (e *earlier) take(k key, stands func(id uint32) bool) uint32 {
	first, found := slices.BinarySearchFunc(e.keys, k, func(a keyed, k key) int { return bytes.Compare(a.key[:], k[:]) })
	if !found {
		return 0
	}
	for _, next := range e.keys[first+int(e.keys[first].taken):] {
		if next.key != k {
			break
		}
		e.keys[first].taken++
		var inputs inputsLine
		if stands(next.id) && e.outcomes[next.id].copyOutput(io.Discard, &inputs, e.pack, next.id) == nil && inputs.unchanged() {
			return next.id
		}
	}
	return 0
}
