package cli

import (
	"errors"
	"fmt"
	"io"

	"salvo/internal/input/sweep"
	"salvo/internal/input/taskfile"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// eachBatch calls use with the lines of an input as they come, until that ends
// or use returns io.EOF. It returns a barrier that no task followed.
func (a *App) eachBatch(input sweep.Input, use func([]schema.Line) error) (schema.Barrier, error) {
	opened, err := input.Open("", a.Stdin)
	if err != nil {
		return schema.NoBarrier, err
	}
	defer opened.Close()
	lines := make([]schema.Line, 4096)
	for warned := 0; err == nil; {
		var n int
		if n, err = opened.Read(lines); err != nil {
			break
		}
		for _, warning := range opened.Warnings()[warned:] {
			a.sayf("%s", terminal.Printable(warning))
			warned++
		}
		err = use(lines[:n])
	}
	if errors.Is(err, io.EOF) {
		return opened.LastBarrier(), nil
	}
	return schema.NoBarrier, err
}

// parseLine reports an invalid line to the user.
func (a *App) parseLine(input sweep.Input, line schema.Line, defaults schema.Task) (task schema.Task, valid bool) {
	task, err := taskfile.Parse(line.Text, defaults)
	if line.Fault == "" && err == nil {
		return task, true
	}
	bad := invalidLine{Line: line.Number, Reason: line.Fault}
	if bad.Reason == "" {
		bad.Reason = err.Error()
	}
	fmt.Fprintln(a.Stderr, bad.message(input.Label()))
	return task, false
}
