package coordinator

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"salvo/internal/input/taskfile"
	"salvo/producer/intake"
	"salvo/schema"
)

const (
	// looksAtOnce hides the delay of a file server.
	looksAtOnce = 32
	// maxRemembered bounds the values that are remembered, so as to look only once at those that many tasks share.
	maxRemembered = 1 << 16
	// explainAfter is how long the look at the values may take before the user is told of it.
	explainAfter = 3 * time.Second
)

// checkValues refuses a job with a sweep if a file that is a value of one of the tasks has changed
// since the last start ended. What happened before that may be the work of the tasks,
// and so may the lack of a file. Nothing is recorded for this, so a first start pays nothing.
func (j *job) checkValues(ctx context.Context, tasks *roaring.Bitmap) error {
	since := j.lastEnd()
	if since.IsZero() || !j.hasValues() {
		return nil
	}
	defer time.AfterFunc(explainAfter, func() {
		j.sayf("looking for values that are files, and have changed since their tasks ran; --keep-results skips this")
	}).Stop()
	group, ctx := errgroup.WithContext(ctx)
	paths := make(chan string, looksAtOnce)
	for range looksAtOnce {
		group.Go(func() error {
			for path := range paths {
				if j.hasChanged(path, since) {
					return fmt.Errorf("%s has changed since its task ran. Run each task that has it as a value again with salvo replay "+
						"(for a success, add --force and its --name or --id); or start over with salvo run --fresh; or give --keep-results to carry on with the old results in %s", taskfile.Quote(path), j.config.Dir)
				}
			}
			return nil
		})
	}
	seen := map[string]bool{}
	err := j.eachInput(tasks, func(line schema.Line, values []string) error {
		task, _ := taskfile.Parse(line.Text, schema.Task{}) // an invalid one has no folder
		for _, value := range values {
			if value = within(task.Dir, value); seen[value] {
				continue
			} else if len(seen) == maxRemembered {
				clear(seen)
			}
			seen[value] = true
			select {
			case paths <- value:
			case <-ctx.Done():
				return context.Cause(ctx)
			case signal := <-j.config.Signals:
				return fmt.Errorf("%v before the job had started", signal)
			}
		}
		return nil
	})
	if close(paths); err != nil { // without waiting, as the file server may be stalled
		return err
	}
	return group.Wait()
}

func (j *job) hasValues() bool {
	return j.input != nil && j.input.Uses(j.settings.Folder).Values
}

// awaitLaterStamps returns once a file that is written gets a time after end. The kernel stamps
// files by a clock that moves every few milliseconds, and a script's next line is quicker than that.
func awaitLaterStamps(end time.Time) {
	const longestTick = 10 * time.Millisecond
	for now := (unix.Timespec{}); time.Since(end) < 2*longestTick; time.Sleep(longestTick / 40) {
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil || time.Unix(now.Unix()).After(end) {
			return
		}
	}
}

// lastEnd returns when the tasks of the last start had all ended, or zero if that is not known.
func (j *job) lastEnd() time.Time {
	end := j.before.Updated
	if info, err := j.dir.JobLogInfo(); err == nil && info.ModTime().After(end) {
		end = info.ModTime()
	}
	ended := j.before.State == schema.Finished || j.before.State == schema.Stopped && j.before.Cause != schema.Killed
	if !ended && !end.IsZero() {
		end = end.Add(saveEvery + checkEvery)
	}
	return end
}

// eachInput gives visit those of the tasks that are the input's, with the values that they may read.
func (j *job) eachInput(tasks *roaring.Bitmap, visit func(line schema.Line, values []string) error) error {
	if !j.input.Repeatable(j.settings.Folder) {
		find := j.input.Sweep.InputFinder()
		if find == nil {
			return nil
		}
		ids, _ := j.journal.IDs()
		return j.eachLine(roaring.And(ids, tasks), func(_ uint32, line schema.Line) error { return visit(line, find(line)) })
	}
	source, err := j.input.Open(j.settings.Folder, nil)
	if err != nil {
		return nil // a resume or a replay can do without its sources
	}
	defer source.Close()
	return intake.EachKnown(j.journal, source, func(id uint32, line schema.Line) error {
		if !tasks.Contains(id) {
			return nil
		}
		return visit(line, source.Inputs())
	})
}

func within(folder, path string) string {
	if folder == "" || filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(folder, "/") + "/" + path // not cleaned: link/.. is the kernel's to follow
}

// hasChanged reports whether path, which starts in the job's folder, is a regular file that has changed.
func (j *job) hasChanged(path string, since time.Time) bool {
	here := within(j.settings.Folder, path)
	link, err := os.Lstat(here)
	info := link
	if err == nil && link.Mode()&os.ModeSymlink != 0 {
		info, err = os.Stat(here)
	}
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if j.movedFrom != "" && !filepath.IsAbs(path) { // a copy makes every file new
		return info.ModTime().After(since) && !isCopyOf(here, within(j.movedFrom, path), j.before.Updated)
	}
	// Unlike the time of modification, this is also new after mv, cp -p, rsync -a and tar.
	changed := func(info os.FileInfo) bool { return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()).After(since) }
	return changed(info) || changed(link)
}

// isCopyOf reports whether a file has the content that original has had since a time.
func isCopyOf(path, original string, since time.Time) bool {
	if info, err := os.Stat(original); err != nil || !info.Mode().IsRegular() || info.ModTime().After(since) {
		return false
	}
	copied, err := contentHash(path)
	wanted, originalErr := contentHash(original)
	return errors.Join(err, originalErr) == nil && copied == wanted
}

func contentHash(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return string(hash.Sum(nil)), err
}
