package tasklog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"salvo/internal/store/fence"
	"salvo/schema"
)

// Writer appends to a log and its pack. One goroutine at a time may call Add
// and Commit; the other methods are safe beside them.
type Writer struct {
	log, pack *os.File
	packEnd   atomic.Int64 // the first byte that is not reserved
	lineEnd   string       // with an empty cell for each column that this version does not know
	clock     Clock

	// What Add has buffered.
	rows      []byte
	rowCount  uint64
	output    []byte
	pieces    []piece
	outputEnd int64

	mu   sync.Mutex
	mark Mark
}

// piece is a stretch of buffered output with one place in the pack.
type piece struct {
	at, size int64
}

// OpenWriter opens a log and its pack, making them if they are new. It reads
// the whole log and repairs it; Recover also says what it found.
func OpenWriter(logPath, packPath string) (*Writer, error) {
	w, _, err := Recover(nil, logPath, packPath, Mark{}, func(*schema.Result) {})
	return w, err
}

// Create makes a log and a pack that do not exist yet. The caller puts their names on disk.
func Create(f *fence.Fence, logPath, packPath string) (*Writer, error) {
	w := &Writer{lineEnd: "\n", rows: []byte(Header)}
	var pack errgroup.Group
	pack.Go(func() (err error) {
		w.pack, err = f.Open(packPath, os.O_WRONLY, 0o666)
		return err
	})
	var err error
	if w.log, err = f.Open(logPath, os.O_WRONLY, 0o666); err == nil {
		err = w.Commit()
	}
	if err = cmp.Or(err, pack.Wait()); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// openWriter appends after mark, and cuts off whatever follows it.
func openWriter(f *fence.Fence, logPath, packPath string, mark Mark, unknownColumns int) (*Writer, error) {
	log, err := f.Open(logPath, os.O_WRONLY, 0o666)
	if err != nil {
		return nil, err
	}
	pack, err := f.Open(packPath, os.O_WRONLY, 0o666)
	if err != nil {
		log.Close()
		return nil, err
	}
	w := &Writer{log: log, pack: pack, mark: mark, lineEnd: strings.Repeat("\t", unknownColumns) + "\n"}
	info, err := pack.Stat()
	if err == nil {
		w.packEnd.Store(info.Size())
		info, err = log.Stat()
	}
	if err == nil && info.Size() != mark.Offset {
		err = log.Truncate(mark.Offset)
	}
	if err == nil && mark.Offset == 0 {
		w.rows = append(w.rows, Header...)
		err = errors.Join(w.Commit(), SyncDir(logPath))
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Add buffers a row. If r.OutputAt is schema.Inline it also buffers output,
// which is all of this attempt's, and sets r.OutputAt to its place in the pack.
func (w *Writer) Add(r *schema.Result, output []byte) {
	if r.OutputAt == schema.Inline {
		r.OutputAt = w.addOutput(output)
	}
	w.rows = append(appendRow(w.rows, r, &w.clock), w.lineEnd...)
	w.rowCount++
	w.outputEnd = max(w.outputEnd, OutputEnd(r))
}

func (w *Writer) addOutput(output []byte) int64 {
	size := int64(len(output))
	if size == 0 {
		return 0
	}
	at := w.Reserve(size)
	w.output = append(w.output, output...)
	if last := len(w.pieces) - 1; last >= 0 && w.pieces[last].at+w.pieces[last].size == at {
		w.pieces[last].size += size
	} else {
		w.pieces = append(w.pieces, piece{at, size})
	}
	return at
}

// Commit puts what Add has buffered on disk: the output first, so that no row
// is ever there without it. After an error, which names the file, the log is as
// it was and Commit may be tried again.
func (w *Writer) Commit() error {
	if len(w.rows) == 0 {
		return nil
	}
	if err := w.commitOutput(); err != nil {
		return err
	}
	mark := w.Mark()
	_, err := w.log.WriteAt(w.rows, mark.Offset)
	if err == nil {
		err = syncData(w.log)
	}
	if err != nil {
		_ = w.log.Truncate(mark.Offset) // if this fails too, Recover cuts the torn row
		return err
	}
	mark.extend(w.rows)
	mark.Rows += w.rowCount
	mark.OutputEnd = max(mark.OutputEnd, w.outputEnd)
	w.rows, w.rowCount = w.rows[:0], 0

	w.mu.Lock()
	defer w.mu.Unlock()
	w.mark = mark
	return nil
}

func (w *Writer) commitOutput() error {
	if len(w.pieces) == 0 {
		return nil
	}
	rest := w.output
	for _, p := range w.pieces {
		if err := w.WriteAt(rest[:p.size], p.at); err != nil {
			return err
		}
		rest = rest[p.size:]
	}
	if err := w.SyncOutput(); err != nil {
		return err
	}
	w.output, w.pieces = w.output[:0], w.pieces[:0]
	return nil
}

// Reserve sets aside size bytes of the pack and returns their offset. Fill
// them with WriteAt and call SyncOutput before adding the row that names them.
func (w *Writer) Reserve(size int64) int64 { return w.packEnd.Add(size) - size }

// WriteAt writes output into reserved space.
func (w *Writer) WriteAt(p []byte, at int64) error {
	_, err := w.pack.WriteAt(p, at)
	return err
}

// SyncOutput returns once all that WriteAt wrote is on disk.
func (w *Writer) SyncOutput() error { return syncData(w.pack) }

// Mark identifies all that is committed.
func (w *Writer) Mark() Mark {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mark
}

// Check fails if the log or the pack has lost what was committed.
func (w *Writer) Check() error {
	mark := w.Mark()
	var pack errgroup.Group // a file server answers both in one round trip
	pack.Go(func() error { return Holds(w.pack, mark.OutputEnd) })
	return cmp.Or(Holds(w.log, mark.Offset), pack.Wait())
}

// Holds fails unless an open file is still under its name, with at least size bytes.
func Holds(file *os.File, size int64) error {
	named, missing := os.Stat(file.Name()) // first, so that the kernel has the answer to the second
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	if missing != nil || !os.SameFile(opened, named) || opened.Size() < size {
		return fmt.Errorf("%s was removed or cut short", file.Name())
	}
	return nil
}

// Close closes both files. Rows that were not committed are dropped.
func (w *Writer) Close() error {
	var pack errgroup.Group
	pack.Go(w.pack.Close)
	return errors.Join(w.log.Close(), pack.Wait())
}

func syncData(file *os.File) error {
	for {
		err := unix.Fdatasync(int(file.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
		}
	}
}
