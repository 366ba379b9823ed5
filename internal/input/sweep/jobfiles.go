package sweep

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// A job directory is known by a file that starts with these words. Package jobdir
// writes it, and stands above this one.
const (
	jobSuffix     = ".salvo"
	jobFormatFile = "format"
	jobFormatText = "salvo job format"
)

// errSkipped takes the place of a record that a stream's cursor has left out, so
// that the tasks before it need not wait for the stream's next value.
var errSkipped = errors.New("the value was skipped")

// isJobFileName reports whether Salvo gives this name to a file or a folder in a
// job directory, or to a copy of one.
func isJobFileName(name string) bool {
	stem, rest, _ := strings.Cut(name, ".")
	switch stem {
	case jobFormatFile, "settings", "environment", "summary", "access", "owner", "lock", "checkpoint", "accept-loss":
		return rest == ""
	case "task", "job", "salvo", "scheduler":
		return strings.HasPrefix(rest, "log")
	case "batch", "workers":
		rest = strings.TrimPrefix(strings.TrimPrefix(rest, "pool."), "added.")
		return rest == "sh" || rest == "sub" || rest == "log" || rest == "jobs" || rest == "input" || rest == "grants"
	}
	return strings.HasPrefix(name, "tasks.journal") || strings.HasPrefix(name, "output.pack") || name == "run.json" || name == "blobs.pack"
}

// jobFiles keeps a sweep away from the files of jobs, its own among them. All
// that is in a job directory named *.salvo counts. Any other may be shared with
// the user's files, as with --job-dir ., so there only Salvo's names count.
//
// It looks at the disk only for a value that has one of those names in it.
type jobFiles struct {
	dir      string // that values are relative to
	warnings *warnings

	lastFolder string // its files mostly come in a row
	lastIsJob  bool
}

// skips reports whether a value is the path of a job's file, and warns if so.
func (j *jobFiles) skips(value string) bool {
	if strings.Contains(value, "/../") {
		value = path.Clean(value)
	}
	for folder, rest := "", value; rest != ""; folder = value[:len(value)-len(rest)] {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		inside := strings.HasSuffix(folder, jobSuffix+"/") && name != "" && name != "."
		if (inside || isJobFileName(name)) && j.isJob(path.Clean(folder)) {
			return true
		}
	}
	return false
}

func (j *jobFiles) isJob(folder string) bool {
	if folder != j.lastFolder {
		j.lastFolder, j.lastIsJob = folder, hasJobFormat(resolve(j.dir, folder))
		if j.lastIsJob {
			j.warnings.addf("skipped the values that are files of the job in %s", label(folder))
		}
	}
	return j.lastIsJob
}

func hasJobFormat(folder string) bool {
	// A FIFO of that name must not hold the sweep up.
	file, err := os.OpenFile(folder+"/"+jobFormatFile, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(jobFormatText))
	_, _ = file.ReadAt(start, 0) // what cannot be read differs
	return string(start) == jobFormatText
}

// filter makes a source leave out each record in which a value that the template
// uses is a job's file.
func (j *jobFiles) filter(s *source, used func(column int) bool, stream bool) error {
	var columns []int
	for column := range s.width {
		if used(column) {
			columns = append(columns, column)
		}
	}
	start := s.start
	s.start = func() cursor { return &jobFilter{records: start(), files: j, columns: columns, stream: stream} }
	switch {
	case s.held:
		return s.load()
	case s.counted:
		s.count, s.counted = 0, false
		return s.measure()
	}
	return nil
}

type jobFilter struct {
	records cursor
	files   *jobFiles
	columns []int
	stream  bool
}

func (f *jobFilter) next() (record, error) {
	for {
		r, err := f.records.next()
		if err != nil || r.fault != "" || !slices.ContainsFunc(f.columns, func(column int) bool { return f.files.skips(r.values[column]) }) {
			return r, err
		}
		if f.stream {
			return record{}, errSkipped
		}
	}
}
