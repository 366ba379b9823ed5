package tasklog

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"salvo/schema"
)

// Damage says what Recover took out of a log.
type Damage struct {
	Kept     uint64 // whole rows
	Torn     bool   // the last row was unfinished
	Header   bool   // the header had to be written again
	Lines    uint64 // lines that were not whole rows; a zeroed block joins many rows into one
	Bytes    int64  // in those lines and the torn row
	NoOutput uint64 // rows whose output was cut from the pack
}

// Found reports whether anything was wrong.
func (d Damage) Found() bool { return d.Torn || d.Header || d.Lines > 0 || d.NoOutput > 0 }

// String describes the repair for the user. It is empty if there was none.
func (d Damage) String() string {
	if !d.Found() {
		return ""
	}
	parts := []string{"kept " + counted(d.Kept, "whole row")}
	if d.Header {
		parts = append(parts, "restored the header")
	}
	if d.Lines > 0 {
		parts = append(parts, fmt.Sprintf("dropped %s of %s", counted(d.Lines, "damaged line"), counted(uint64(d.Bytes), "byte")))
	}
	if d.Torn {
		parts = append(parts, "cut off an unfinished last row")
	}
	if d.NoOutput > 0 {
		parts = append(parts, "dropped "+counted(d.NoOutput, "row")+" whose output is missing")
	}
	return "repaired the task log: " + strings.Join(parts, ", ") + "; tasks left without a final row run again"
}

func counted(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Recover makes a log fit for appending and opens it, making it and its pack
// if they are new. Only the holder of the job's lock may call it. It trusts the
// log up to from, which must be Intact or zero, and calls keep with each later
// row that stays.
//
// A line that holds any damage goes as a whole, even if its end looks like a
// row: the damage may have taken the first digits of that row's id.
func Recover(logPath, packPath string, from Mark, keep func(*schema.Result)) (*Writer, Damage, error) {
	packSize, err := create(packPath)
	if err != nil {
		return nil, Damage{}, err
	}
	if _, err := create(logPath); err != nil {
		return nil, Damage{}, err
	}
	log, err := openLog(logPath)
	if err != nil {
		return nil, Damage{}, err
	}
	defer log.Close()
	if !log.appendable() {
		return nil, Damage{}, fmt.Errorf("cannot append to %s: its columns were reordered; put them back, or start again with --fresh", logPath)
	}
	r := repair{log: log, mark: from, packSize: packSize}
	defer r.discardCopy()
	if err := r.run(keep); err != nil {
		return nil, Damage{}, fmt.Errorf("repairing %s: %w", logPath, err)
	}
	w, err := openWriter(logPath, packPath, r.mark, log.layout)
	return w, r.damage, err
}

// create makes a file if it is missing, and returns its size.
func create(path string) (int64, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Seek(0, io.SeekEnd)
}

// repair is one pass over a log. Damage at the end is simply cut off. Only a
// whole row after damage makes it copy the log, and the copy then replaces the
// log in one step, so a crash during the repair loses nothing.
type repair struct {
	log      *logFile
	packSize int64
	mark     Mark // of the repaired log so far
	damage   Damage
	copy     *os.File
	copyBuf  *bufio.Writer
}

func (r *repair) run(keep func(*schema.Result)) error {
	size := r.log.info.Size()
	r.damage.Header = size > 0 && r.log.start == 0
	if r.mark.Offset == 0 && r.log.start > 0 {
		header := make([]byte, r.log.start)
		if _, err := r.log.ReadAt(header, 0); err != nil {
			return err
		}
		r.mark.extend(header)
	}
	r.damage.Bytes = size - r.mark.Offset // each row that is read takes its share off
	var row schema.Result
	end, err := r.log.lines(r.mark.Offset, size, func(line []byte, at int64) error {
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
			return r.keepLine(line[:len(line)+1], at)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.damage.Kept, r.damage.Torn = r.mark.Rows, end < size
	return r.replaceLog()
}

// keepLine adds a line, with its newline, to the repaired log.
func (r *repair) keepLine(line []byte, at int64) error {
	if r.copy == nil && (at != r.mark.Offset || r.damage.Header) {
		if err := r.startCopy(); err != nil {
			return err
		}
	}
	r.mark.extend(line)
	if r.copy == nil {
		return nil
	}
	_, err := r.copyBuf.Write(line)
	return err
}

func (r *repair) copyPath() string { return r.log.Name() + ".new" }

func (r *repair) startCopy() (err error) {
	if r.copy, err = os.OpenFile(r.copyPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, r.log.info.Mode().Perm()); err != nil {
		return err
	}
	r.copyBuf = bufio.NewWriterSize(r.copy, readSize)
	if r.damage.Header {
		r.mark.extend([]byte(Header))
		_, err = r.copyBuf.WriteString(Header)
		return err
	}
	_, err = io.Copy(r.copyBuf, io.NewSectionReader(r.log, 0, r.mark.Offset))
	return err
}

func (r *repair) replaceLog() error {
	if r.copy == nil {
		return nil
	}
	if err := r.copyBuf.Flush(); err != nil {
		return err
	}
	if err := r.copy.Sync(); err != nil {
		return err
	}
	if err := os.Rename(r.copyPath(), r.log.Name()); err != nil {
		return err
	}
	return syncDir(r.log.Name())
}

// discardCopy removes what a failed repair left, be it this or an earlier one.
func (r *repair) discardCopy() {
	if r.copy != nil {
		r.copy.Close()
	}
	os.Remove(r.copyPath())
}
