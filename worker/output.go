package worker

import (
	"context"
	"errors"
	"io"
	"time"

	"salvo/broker"
	"salvo/schema"
	"salvo/worker/process"
)

const (
	// maxInline is the most output that travels with its result. More is uploaded first, a chunk at a time.
	maxInline = 64 << 10
	chunkSize = 256 << 10
	// maxUploads is how many uploads of one worker are under way at once. The job has a bound of its own.
	maxUploads = 4
	// maxRoomWait is the longest wait before the job is asked again for room.
	maxRoomWait = 100 * time.Millisecond
)

var errTooLarge = errors.New("the output is too large for the job's disk")

// record fills e with the result of an attempt, and sees to its output. If that
// cannot be kept it sets outcome.Err.
func (s *session) record(e *entry, t heldTask, outcome *process.Outcome) {
	defer outcome.Output.Close()
	*e = entry{heldTask: t}
	setResult(&e.result, t.task(), outcome, s.node.Name)
	size := outcome.Output.Stdout + outcome.Output.Stderr
	switch {
	case outcome.Err != nil || size == 0:
	case size <= maxInline:
		e.output, outcome.Err = outcome.Output.AppendTo(nil)
		e.result.SumOutput(0, e.output)
	default:
		e.result.OutputAt, outcome.Err = s.upload(outcome.Output.Reader(), size, &e.result)
	}
	if errors.Is(outcome.Err, errTooLarge) {
		outcome.FailForOutput("the job directory") // what it keeps travels with the result
		s.record(e, t, outcome)
		return
	}
	if outcome.Err != nil {
		e.output, e.result.OutputAt, e.result.StdoutBytes, e.result.StderrBytes = nil, schema.Inline, 0, 0
		e.result.StdoutSum, e.result.StderrSum = 0, 0
	}
}

// upload sends large output to the collector, and returns its place. It sets the checksums of result.
func (s *session) upload(output io.Reader, size int64, result *schema.Result) (int64, error) {
	select {
	case s.uploads <- struct{}{}:
		defer func() { <-s.uploads }()
	case <-s.alive.Done():
		return 0, s.alive.Err()
	}
	room, err := persist(s, broker.Upload, size)
	for wait := time.Millisecond; err == nil && !room.Granted && !room.TooLarge; wait = min(2*wait, maxRoomWait) {
		time.Sleep(wait)
		room, err = persist(s, broker.Upload, size)
	}
	if room.TooLarge {
		return 0, errTooLarge
	}
	buf := make([]byte, min(size, chunkSize))
	for sent := int64(0); sent < size && err == nil; sent += chunkSize {
		chunk := schema.Chunk{Upload: room.At, Offset: sent, Data: buf[:min(size-sent, chunkSize)], Last: size-sent <= chunkSize}
		if _, err = io.ReadFull(output, chunk.Data); err == nil {
			result.SumOutput(sent, chunk.Data)
			_, err = persist(s, broker.Store, chunk)
		}
	}
	return room.At, err
}

// persist asks until the coordinator answers or refuses, or the session ends. Each wait is twice the
// last. A slow disk still serves the questions that were given up, so with equal waits they could come
// faster than it does that, and then no answer would ever be in time.
func persist[Q, A any](s *session, call broker.Call[Q, A], question Q) (A, error) {
	for wait := s.config.Access.Timeout; ; wait = min(2*wait, 24*time.Hour) {
		ctx, cancel := context.WithTimeout(s.alive, wait)
		answer, err := call.Ask(ctx, s.conn, question)
		if errors.Is(err, broker.ErrGone) {
			select { // perhaps only while a cluster fails over
			case <-ctx.Done():
			case <-time.After(s.config.Access.Beat()):
			}
		}
		cancel()
		if err == nil || errors.Is(err, broker.ErrRefused) || s.alive.Err() != nil {
			return answer, err
		}
	}
}
