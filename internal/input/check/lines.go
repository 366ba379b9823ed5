package check

import (
	"cmp"
	"errors"
	"io"

	"salvo/internal/input/sweep"
	"salvo/internal/input/taskfile"
	"salvo/internal/node/slots"
	"salvo/schema"
)

// Line returns the task of a line, or why the line is invalid.
func Line(line schema.Line, defaults schema.Task) (schema.Task, *InvalidLine) {
	task, err := taskfile.Parse(line.Text, defaults)
	switch err = cmp.Or(err, taskfile.CheckMemory(&task, &defaults)); {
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

// refuse says why a task could never have the named resources that it needs, or returns nil.
func (c *checker) refuse(task schema.Task, line int64) *InvalidLine {
	c.declared.Split(&task)
	demand := slots.DemandOf(&task)
	if reason := c.declared.Refusal(demand, "each node"); reason != "" {
		return &InvalidLine{Line: line, Reason: reason}
	} else if !c.kinds.Admit(demand) {
		return &InvalidLine{Line: line, Reason: slots.TooManyKinds}
	}
	return nil
}
