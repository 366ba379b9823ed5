package jobdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"salvo/schema"
)

// Claim returns a job directory for a stream, which is path unless another
// stream has that: two may start in one second, or in one batch job. A batch job
// that was requeued has the same id, and takes up the directory where it stopped.
func Claim(path string, inBatchJob bool) string {
	stem := strings.TrimSuffix(path, Suffix)
	for n := 2; errors.Is(os.Mkdir(path, 0o777), fs.ErrExist); n++ {
		if dir, err := Open(path); err == nil && inBatchJob && !dir.Live() {
			if run, err := dir.Run(); err == nil && run.State == schema.Stopped && dir.Started() {
				break
			}
		}
		path = fmt.Sprintf("%s-%d%s", stem, n, Suffix)
	}
	return path
}
