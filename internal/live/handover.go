package live

import (
	"bytes"
	"time"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

const (
	// keptEnd is how much is remembered of the output that was passed on.
	keptEnd = 4 << 10
	// maxSearched bounds the stored output in which that is looked for.
	maxSearched   = 8 << 20
	shortestMatch = 4
)

// seen is how much of one attempt's stream has been passed on while it ran.
type seen struct {
	start   time.Time // zero before an attempt begins
	at      int64     // in all that the task has written to the stream
	end     []byte    // the bytes just before at
	written [2]int64  // as of the last piece
}

func (s *seen) add(piece schema.Piece) {
	if piece.At != s.at {
		s.end = nil
	}
	s.end = append(s.end, piece.Data[max(len(piece.Data)-keptEnd, 0):]...)
	s.end = s.end[max(len(s.end)-keptEnd, 0):]
	s.at, s.written = piece.At+int64(len(piece.Data)), piece.Written
}

// passRest passes on the stored output that follows what was seen. Under an output limit that is a head
// and a tail, each half of it, with a gap between them.
func (s *seen) passRest(to Audience, pack *tasklog.Pack, r *schema.Result, stream int) error {
	section := [...]tasklog.Section{tasklog.Stdout(r), tasklog.Stderr(r)}[stream]
	if section.Size == 0 {
		return nil
	}
	gap, err := s.gap(pack, r, section, stream)
	if err != nil {
		return err
	}
	head := section.Size / 2
	w := &restWriter{to: to, skip: min(s.at, head), cutAt: head, cut: min(gap, head+gap-s.at)}
	if s.at > head+gap {
		w.skip = s.at - gap
	}
	return pack.Copy(w, section) // all of it, since only that can be checked
}

// gap returns how many bytes the output limit dropped from one stream. The row has only their sum for
// both. A stream that kept less than half of the limit is whole, so that leaves a doubt only if each kept half.
func (s *seen) gap(pack *tasklog.Pack, r *schema.Result, section tasklog.Section, stream int) (int64, error) {
	kept, half := [...]int64{r.StdoutBytes, r.StderrBytes}, (r.StdoutBytes+r.StderrBytes)/2
	switch {
	case r.DroppedBytes == 0, r.StderrBytes < half && stream == 1, r.StderrBytes > half && stream == 0:
		return 0, nil
	case r.StderrBytes != half:
		return r.DroppedBytes, nil
	}
	least, most := max(s.written[stream]-kept[stream], 0), r.DroppedBytes-max(s.written[1-stream]-kept[1-stream], 0)
	// The gap is one between those, under which the tail has the last bytes seen in their place.
	head := section.Size / 2
	from, to := max(s.at-most-int64(len(s.end)), head), min(s.at-least, section.Size)
	if least >= most || from >= to {
		return most, nil
	}
	var stored bytes.Buffer
	if err := pack.Copy(&stored, tasklog.Section{At: section.At + from, Size: min(to-from, maxSearched)}); err != nil {
		return 0, err
	}
	if at := bytes.Index(stored.Bytes(), s.end); at >= 0 {
		return s.at - (from + int64(at+len(s.end))), nil
	}
	// The tail may also begin among those bytes. A match that is very short would be chance.
	for n := min(len(s.end), stored.Len()); from == head && n >= max(shortestMatch, int(s.at-most-head)); n-- {
		if bytes.HasSuffix(s.end, stored.Bytes()[:n]) {
			return s.at - head - int64(n), nil
		}
	}
	return most, nil
}

// restWriter leaves out the start of what it is given, and marks the gap.
type restWriter struct {
	to         Audience
	at, skip   int64
	cutAt, cut int64 // where bytes are missing, and how many; none unless more than 0
}

func (w *restWriter) Write(p []byte) (int, error) {
	start := w.at
	w.at += int64(len(p))
	pass := func(from, end int64) (err error) {
		if from = max(from, w.skip); from < end {
			_, err = w.to.Write(p[from-start : end-start])
		}
		return err
	}
	if w.cut <= 0 || w.cutAt < start || w.cutAt >= w.at {
		return len(p), pass(start, w.at)
	}
	if err := pass(start, w.cutAt); err != nil {
		return 0, err
	}
	if err := w.to.Cut(w.cut); err != nil {
		return 0, err
	}
	return len(p), pass(w.cutAt, w.at)
}
