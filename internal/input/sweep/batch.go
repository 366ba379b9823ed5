package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// This file gives a task several points of the product, as --batch does. Where a batch
// ends depends only on the values, so that a job finds its tasks again.

const (
	// AutoBatch as a Spec's Batch puts as many values in a task as its line has room for.
	AutoBatch = "auto"
	// fullLine is that room. A line may be one argument of bash -c, which Linux holds to 128 KiB,
	// and salvo add and the worker add a little to it.
	fullLine = 120 << 10
	maxBatch = 1_000_000

	// wordEdge stands before and after each word that is repeated, while a template is compiled.
	wordEdge = "\uE002"
)

// ParseBatch checks a batch size, and returns it in the form that a Spec has.
func ParseBatch(text string) (string, error) {
	if strings.EqualFold(text, AutoBatch) {
		return AutoBatch, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxBatch {
		return "", fmt.Errorf("%.40q is not auto or a whole number from 1 to %d", text, maxBatch)
	}
	return strconv.Itoa(n), nil
}

// batchSize returns how many points a task has: 0 without batches, and 1 for auto, of which no more are certain.
func (s Spec) batchSize() int {
	if s.Batch == AutoBatch {
		return 1
	}
	n, _ := strconv.Atoi(s.Batch)
	return n
}

// piece is a part of a batch's template.
type piece struct {
	*template
	repeated bool // it is a word that stands once for each point
}

// repeats reports whether the placeholder has a value for each point of a batch.
func (p *placeholder) repeats() bool { return p.pick == 0 && (p.field >= 0 || p.field == allValues) }

// markRepeatedWords puts a wordEdge around each argument of a placed command that is to be repeated.
func (all placeholders) markRepeatedWords(options []string, command string) (string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return "", errors.New("the command of a batch must be UTF-8")
	}
	var edges []int
	wordOf := map[*placeholder]*syntax.Word{} // the innermost, if that is an argument
	walk(file, func(path []syntax.Node) {
		word, ok := path[len(path)-1].(*syntax.Word)
		if !ok {
			return
		}
		for _, p := range all.in(command[word.Pos().Offset():word.End().Offset()]) {
			switch path[len(path)-2].(type) {
			case *syntax.CallExpr, *syntax.WordIter, *syntax.ArrayElem:
				wordOf[p] = word
			default:
				wordOf[p] = nil
			}
		}
	})
	for _, p := range all.in(strings.Join(options, " ") + command) {
		if !p.repeats() {
			continue
		}
		word := wordOf[p]
		if word == nil || len(p.quotes) > 1 || p.inProgram {
			return "", errOneValue(p)
		}
		switch start, end := int(word.Pos().Offset()), int(word.End().Offset()); {
		case len(edges) > 0 && start == edges[len(edges)-2]:
		case len(edges) > 0 && start < edges[len(edges)-1]:
			return "", errOneValue(p)
		default:
			edges = append(edges, start, end)
		}
	}
	for _, at := range slices.Backward(edges) {
		command = command[:at] + wordEdge + command[at:]
	}
	return command, nil
}

func errOneValue(p *placeholder) error {
	return fmt.Errorf(`in a batch %s has several values, so it can only be in an argument; elsewhere write {#} for the batch's number, or loop: 'for v in %[1]s; do ... "$v"; done'`, p.name())
}

// cutPieces returns the pieces of a line with wordEdges.
func (all placeholders) cutPieces(line string) (pieces []piece) {
	for i, text := range strings.Split(line, wordEdge) {
		pieces = append(pieces, piece{&template{texts: marker.Split(text, -1), placeholders: all.in(text)}, i%2 == 1})
	}
	return pieces
}

// expandBatch is expand for the values of several points, each of a width. With onlyRepeated it gives
// just the words that stand for each point, and a blank after each.
func (t *template) expandBatch(buf []byte, values []string, width int, number uint64, onlyRepeated bool) (line []byte, fault string) {
	start := len(buf)
	for _, piece := range t.pieces {
		if piece.batch = values; !piece.repeated {
			if !onlyRepeated {
				buf, fault = piece.expand(buf, values, number)
			}
		} else {
			for at := 0; at < len(values) && fault == "" && len(buf)-start <= taskfile.MaxLine; at += width {
				buf, fault = piece.expand(buf, values[at:at+width], number)
				buf = append(buf, ' ')
			}
			if !onlyRepeated {
				buf = buf[:len(buf)-1]
			}
		}
		if fault != "" {
			break
		}
	}
	return buf, fault
}

// picked returns the value of a batch that a placeholder such as {2} or {-1} stands for.
func (t *template) picked(p *placeholder) (value []string, fault string) {
	at := p.pick - 1
	if p.pick < 0 {
		at = len(t.batch) + p.pick
	}
	if at < 0 || at >= len(t.batch) {
		return nil, fmt.Sprintf("the last batch has no value for %s", p.name())
	}
	return t.batch[at : at+1], ""
}

// warnOfUnusedValues warns of a batch whose template takes its values by number, and not all of them.
func (s *Sweep) warnOfUnusedValues() {
	used := map[int]bool{}
	for _, p := range s.template.placeholders {
		if p.repeats() {
			return
		} else if p.pick != 0 {
			used[(p.pick+s.batch.size+1)%(s.batch.size+1)] = true
		}
	}
	if s.batch.auto || len(used) < s.batch.size {
		s.warnings.addf("the template leaves out some values of each batch; {} gives all of them")
	}
}

// batch gathers the points of a task. It may have to wait for a pipe between two Reads.
type batch struct {
	size int // 0 if the sweep has no batches
	auto bool

	made    uint64   // tasks so far
	values  []string // of the points so far
	points  int
	bytes   int         // of their line, with auto; or else of the values
	line    schema.Line // the number and the fault that they give the task
	held    bool        // the sweep's current point is for the next batch
	scratch []byte
}

// gather adds the sweep's next point to the batch, and reports whether that is complete.
func (s *Sweep) gather() (complete bool, err error) {
	b := &s.batch
	if !b.held {
		if err := s.advance(); errors.Is(err, io.EOF) && b.points > 0 {
			return true, err
		} else if err != nil {
			return false, err
		}
	}
	point, size := s.point(), 0
	for _, value := range s.values {
		size += len(value)
	}
	if b.held = false; b.auto && point.Fault == "" {
		b.scratch, point.Fault = s.template.expandBatch(b.scratch[:0], s.values, s.width, b.made+1, b.points > 0)
		size = max(len(b.scratch), size+1)
	}
	// With auto, a faulty value is a task of its own, and spares its neighbours.
	if b.held = b.auto && b.points > 0 && (b.bytes+size > fullLine || point.Fault != ""); b.held {
		return true, nil
	}
	if b.points++; b.points == 1 {
		b.line = point
	}
	b.line.Fault = cmp.Or(b.line.Fault, point.Fault)
	if b.bytes += size; b.bytes <= taskfile.MaxLine || b.points == 1 {
		b.values = append(b.values, s.values...)
	} else {
		b.line.Fault = cmp.Or(b.line.Fault, "the values of the batch are over 1 MiB; give a smaller size, or auto")
	}
	return b.auto && b.line.Fault != "" || !b.auto && b.points == b.size, nil
}

// takeBatch makes the gathered points the values of the current task, and returns the start of its Line.
func (s *Sweep) takeBatch() schema.Line {
	b := &s.batch
	if b.made++; !s.byLine && s.fileLine == 0 {
		b.line.Number = int64(b.made)
	}
	s.values, b.values, b.points, b.bytes = b.values, s.values[:0], 0, 0
	return b.line
}
