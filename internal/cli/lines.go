package cli

import (
	"fmt"
	"io"

	"salvo/internal/input/check"
	"salvo/internal/input/sweep"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// eachBatch reads an input with check.EachBatch, and prints its warnings.
func (a *App) eachBatch(input sweep.Input, use func([]schema.Line) error) (schema.Barrier, error) {
	return check.EachBatch(input, a.Stdin, func(warning string) { a.sayf("%s", terminal.Printable(warning)) }, use)
}

// isValid judges a line by itself, and tells the user if it is invalid.
func (a *App) isValid(input sweep.Input, line schema.Line) bool {
	// The job may have a --memory for a max-memory= to grow from.
	_, bad := check.Line(line, schema.Task{Resources: schema.Resources{Memory: 1}})
	if bad != nil {
		invalidPrinter(a.Stderr, input)(*bad)
	}
	return bad == nil
}

// invalidPrinter returns a function that prints an invalid line of input as
// "file:line: reason", safe for a terminal.
func invalidPrinter(w io.Writer, input sweep.Input) func(check.InvalidLine) {
	source := input.Label()
	var last string // all the tasks of a sweep's line may have one fault
	return func(bad check.InvalidLine) {
		if text := fmt.Sprintf("%s:%d: %s", source, bad.Line, bad.Reason); text != last {
			last = text
			fmt.Fprintln(w, terminal.Printable(text))
		}
	}
}
