package client

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/integration/harness"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

// A repair moves the rows, so that the awaited one ends before the old end of the log.
func TestAwaitFindsItsRowInALogThatAStartRewrote(t *testing.T) {
	dir, err := jobdir.Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	files := dir.Files()
	lock, lockErr := dir.Lock(t.Context(), "job")
	writeErr := os.WriteFile(files.Log, []byte(strings.Repeat("damage\n", 1000)), 0o666)
	from, err := LogEnd(dir)
	if err := errors.Join(lockErr, writeErr, err); err != nil {
		t.Fatal(err)
	}
	defer lock.Release()
	logtest.At(t, files.Log, files.Pack).Append(logtest.Row(1, schema.Success), logtest.Row(2, schema.Success))

	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var ended []uint64
	err = Await(ctx, dir, from, roaring.BitmapOf(2), tally.Scope{}, func(r *schema.Result) error {
		ended = append(ended, r.ID)
		return nil
	})
	if err != nil || !slices.Equal(ended, []uint64{2}) {
		t.Errorf("got the rows %v and %v", ended, err)
	}
}
