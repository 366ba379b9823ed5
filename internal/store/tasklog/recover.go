package tasklog

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"salvo/internal/store/fence"
	"salvo/schema"
)

// RemovedSuffix turns the name of a log into that of the file to which each
// repair appends the lines that it takes out.
const RemovedSuffix = ".removed"

// Recover makes a log fit for appending and opens it, making it and its pack
// if they are new. It takes out damage, and adds the columns that the log lacks.
// Only the holder of the job's lock may call it, with its fence. It trusts the log up to from,
// which must be Intact or zero, and calls keep with each later row that stays.
//
// A line that holds any damage goes as a whole, even if its end looks like a
// row: the damage may have taken the first digits of that row's id.
func Recover(f *fence.Fence, logPath, packPath string, from Mark, keep func(*schema.Result)) (*Writer, Damage, error) {
	log, err := openLog(logPath)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err = create(f, logPath); err == nil {
			log, err = openLog(logPath)
		}
	}
	if err != nil {
		return nil, Damage{}, err
	}
	defer log.Close()
	packSize, err := create(f, packPath)
	if err != nil {
		return nil, Damage{}, err
	}
	r := repair{fence: f, log: log, mark: from, packSize: packSize}
	defer r.cleanUp()
	if err := r.run(keep); err != nil {
		return nil, Damage{}, fmt.Errorf("rewriting %s: %w", logPath, err)
	}
	w, err := openWriter(f, logPath, packPath, r.mark, len(log.unknown))
	return w, r.damage, err
}

// create makes a file if it is missing, and returns its size.
func create(f *fence.Fence, path string) (int64, error) {
	file, err := f.Open(path, os.O_WRONLY, 0o666)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Seek(0, io.SeekEnd)
}

// repair is one pass over a log. Damage at the end is left for the Writer to cut
// off. A whole row after damage, or a header that rows cannot be appended under,
// makes it copy the log. The copy replaces the log in one step, once it and the
// removed lines are on disk, so a crash during the repair loses nothing.
type repair struct {
	fence    *fence.Fence
	log      *logFile
	packSize int64
	mark     Mark  // of the repaired log so far
	passed   int64 // all of the old log before this offset has been kept or removed
	damage   Damage

	arrange bool   // each row is copied in the order of the new header
	pending []byte // arranged rows that mark and copy lack so far
	copy    *sideFile
	removed *sideFile
}

func (r *repair) run(keep func(*schema.Result)) error {
	size := r.log.info.Size()
	r.passed = max(r.mark.Offset, r.log.start)
	r.damage.Header = size > 0 && r.log.start == 0
	r.damage.Bytes = size - r.passed // each row that is read takes its share off
	if err := r.keepStart(); err != nil {
		return err
	}
	var row schema.Result
	end, err := r.log.lines(r.passed, size, func(line []byte, at int64) error {
		switch {
		case !r.log.decode(line, &row):
			r.damage.Lines++
		case OutputEnd(&row) > r.packSize:
			r.damage.NoOutput++
			r.damage.Bytes -= int64(len(line) + 1)
		default:
			r.mark.Rows++
			r.mark.OutputEnd = max(r.mark.OutputEnd, OutputEnd(&row))
			r.damage.Bytes -= int64(len(line) + 1)
			keep(&row)
			return r.keepRow(line, at)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.damage.Kept, r.damage.Torn = r.mark.Rows, end < size
	if err := r.removeUpTo(size); err != nil {
		return err
	}
	return r.finish()
}

// keepStart takes over the header and the trusted rows.
func (r *repair) keepStart() (err error) {
	if r.arrange = r.log.info.Size() > 0 && !r.log.appendable(); r.arrange {
		if r.copy, err = r.openCopy(); err != nil {
			return err
		}
		r.mark, r.pending = Mark{Rows: r.mark.Rows, OutputEnd: r.mark.OutputEnd}, r.log.appendableHeader()
		_, err = r.log.lines(r.log.start, r.passed, func(line []byte, _ int64) error { return r.copyArranged(line) })
	} else if r.mark.Offset == 0 && r.log.start > 0 {
		header := make([]byte, r.log.start)
		_, err = r.log.ReadAt(header, 0)
		r.mark.extend(header)
	}
	return err
}

// keepRow adds the line at an offset of the old log to the repaired one.
func (r *repair) keepRow(line []byte, at int64) (err error) {
	if r.copy == nil && at > r.passed {
		if r.copy, err = r.openCopy(); err != nil {
			return err
		}
		if _, err := io.Copy(r.copy, io.NewSectionReader(r.log, 0, r.passed)); err != nil {
			return err
		}
	}
	if err := r.removeUpTo(at); err != nil {
		return err
	}
	if r.passed += int64(len(line) + 1); r.arrange {
		return r.copyArranged(line)
	}
	return r.write(line[:len(line)+1])
}

func (r *repair) copyArranged(line []byte) error {
	if len(r.pending) >= readSize {
		if err := r.write(r.pending); err != nil {
			return err
		}
		r.pending = r.pending[:0]
	}
	r.pending = append(r.log.appendArranged(r.pending, bytes.TrimSuffix(line, []byte{'\r'})), '\n')
	return nil
}

func (r *repair) write(lines []byte) (err error) {
	if r.mark.extend(lines); r.copy != nil {
		_, err = r.copy.Write(lines)
	}
	return err
}

// removeUpTo saves what lies between the last row that was kept and an offset.
func (r *repair) removeUpTo(end int64) (err error) {
	if end == r.passed {
		return nil
	}
	if r.removed == nil {
		if r.removed, err = buffered(r.fence.Open(r.log.Name()+RemovedSuffix, os.O_WRONLY|os.O_APPEND, r.log.info.Mode().Perm())); err != nil {
			return err
		}
		r.damage.RemovedTo = r.removed.file.Name()
	}
	_, err = io.Copy(r.removed, io.NewSectionReader(r.log, r.passed, end-r.passed))
	r.passed = end
	return err
}

// finish puts the removed lines on disk, and then the copy in place of the log.
func (r *repair) finish() error {
	if r.removed != nil {
		if r.damage.Torn {
			_ = r.removed.WriteByte('\n') // sync reports an error
		}
		if err := cmp.Or(r.removed.sync(), SyncDir(r.log.Name())); err != nil {
			return err
		}
	}
	if r.copy == nil {
		return nil
	}
	if r.arrange {
		if err := r.write(r.pending); err != nil {
			return err
		}
	}
	if err := r.copy.sync(); err != nil {
		return err
	}
	if err := r.fence.Commit(r.log.Name()); err != nil {
		return err
	}
	return SyncDir(r.log.Name())
}

// cleanUp removes the copy that a failed repair left, be it this or an earlier one.
func (r *repair) cleanUp() {
	for _, side := range []*sideFile{r.copy, r.removed} {
		if side != nil {
			side.file.Close()
		}
	}
	os.Remove(r.fence.Draft(r.log.Name()))
}

// sideFile is a file that a repair writes beside the log, with the log's mode.
type sideFile struct {
	*bufio.Writer
	file *os.File
}

func (r *repair) openCopy() (*sideFile, error) {
	return buffered(os.OpenFile(r.fence.Draft(r.log.Name()), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, r.log.info.Mode().Perm()))
}

func buffered(file *os.File, err error) (*sideFile, error) {
	if err != nil {
		return nil, err
	}
	return &sideFile{bufio.NewWriterSize(file, readSize), file}, nil
}

func (f *sideFile) sync() error {
	if err := f.Flush(); err != nil {
		return err
	}
	return f.file.Sync()
}
