package check

import (
	"errors"
	"io"

	"salvo/internal/input/sweep"
	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// Line returns the task of a line, or why the line is invalid.
func Line(line schema.Line, defaults schema.Task) (schema.Task, *InvalidLine) {
	task, err := taskfile.Parse(line.Text, defaults)
	switch {
	case line.Fault != "":
		return task, &InvalidLine{Line: line.Number, Reason: line.Fault}
	case err != nil:
		return task, &InvalidLine{Line: line.Number, Reason: err.Error()}
	}
	return task, nil
}

// EachBatch calls use with the lines of an input as they come, until that ends
// or use returns io.EOF. It returns a barrier that no task followed.
func EachBatch(input sweep.Input, stdin io.Reader, warn func(string), use func([]schema.Line) error) (schema.Barrier, error) {
	opened, err := input.Open("", stdin)
	if err != nil {
		return schema.NoBarrier, err
	}
	defer opened.Close()
	lines := make([]schema.Line, 4096)
	for warned := 0; err == nil; {
		var n int
		n, err = opened.Read(lines)
		for _, warning := range opened.Warnings()[warned:] {
			warn(warning)
			warned++
		}
		if err == nil {
			err = use(lines[:n])
		}
	}
	if errors.Is(err, io.EOF) {
		return opened.LastBarrier(), nil
	}
	return schema.NoBarrier, err
}
