package intake

import (
	"crypto/rand"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/producer/selector"
	"salvo/schema"
)

// ErrEnding means that the job takes no more tasks.
var ErrEnding = errSealed

// AddUnsynced adds the lines that write returns, given the id that the first will have. It does not wait
// for the disk, so it suits a caller that makes its tasks anew after a crash. The publisher then syncs many at once.
func (in *Intake) AddUnsynced(write func(first uint64) []schema.Line) error {
	var token jobdir.Token
	_, _ = rand.Read(token[:]) // it never fails
	return in.write(func() error {
		last, _ := in.config.Journal.Count()
		lines := write(last + 1)
		first, err := in.config.Journal.Append(lines, token)
		if err == nil {
			in.offerLines(selector.Added, schema.Receipt{First: first}.AppendIDs(nil, len(lines)), lines, 0)
		}
		return err
	})
}

// Restore makes removed tasks that have ended count for the job again.
func (in *Intake) Restore(ids *roaring.Bitmap) error {
	return in.write(func() error {
		return in.change(func(s *jobdir.Settings) {
			s.Removed = roaring.AndNot(s.Removed, ids)
			s.Removed.RunOptimize()
		})
	})
}
