package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/spf13/pflag"

	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// This file has the forms of salvo output that need a task's line as well as its row.

type resultFlags struct {
	csv, tag bool
	dir      string
}

func (f *resultFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.csv, "csv", false, "print a row a task, with a column for each of its parameters and each key of its JSON output")
	flags.StringVar(&f.dir, "dir", "", "write each task's stdout and stderr to files in `DIR`, which must be new or empty")
	flags.BoolVar(&f.tag, "tag", false, "put the task's values and a tab before each line")
}

// checkOutputForm refuses flags of output that ask for two forms.
func checkOutputForm(flags *pflag.FlagSet) error {
	for _, exclusive := range [][]string{{"json", "headers", "csv", "dir", "tag"}, {"csv", "dir", "stderr"}, {"csv", "dir", "tag", "follow"}} {
		if given := slices.DeleteFunc(exclusive, func(name string) bool { return !flags.Changed(name) }); len(given) > 1 {
			return fmt.Errorf("give only one of --%s and --%s", given[0], given[1])
		}
	}
	if dir := flags.Lookup("dir"); dir.Changed && dir.Value.String() == "" {
		return errors.New("the value of --dir is empty")
	}
	return nil
}

type rowWriter = func(*schema.Result) error

// resultWriter returns the function that writes one task in the form that the flags ask for. plain
// makes that for the other forms.
func (a *App) resultWriter(ctx context.Context, out io.Writer, rows *selection, results *export.Results, flags outputFlags, plain func(io.Writer) rowWriter) (rowWriter, error) {
	switch {
	case flags.csv:
		return a.csvWriter(ctx, out, rows, results)
	case flags.dir != "":
		folder := &export.Folder{Results: results, Path: flags.dir}
		return folder.Write, folder.Create()
	case flags.tag:
		tagged := &export.Tagged{W: out}
		return tagging(tagged, results, terminal.StyleOf(a.Stdout, a.Env).Terminal(), plain(tagged)), nil
	}
	return plain(out), nil
}

// journalLines reads tasks' lines by id, quickest in rising order.
type journalLines struct {
	dir     *jobdir.Dir
	journal *jobdir.Journal // opened after the log was, so that it has the task of every row
	fetcher *jobdir.Fetcher
}

func (j *journalLines) line(id uint64) (_ schema.Line, err error) {
	if j.journal == nil {
		if j.journal, err = j.dir.Journal(); err != nil {
			return schema.Line{}, err
		}
		j.fetcher = j.journal.Fetcher()
	}
	return j.fetcher.Line(id)
}

func (j *journalLines) close() {
	if j.journal != nil {
		j.journal.Close()
	}
}

// csvWriter reads the rows once to find the columns, and writes the header. The function that it
// returns passes over tasks that have ended since.
func (a *App) csvWriter(ctx context.Context, out io.Writer, rows *selection, results *export.Results) (rowWriter, error) {
	table, surveyed := &export.ResultTable{Results: results, W: out}, roaring.New()
	var large uint64
	if _, err := rows.each(ctx, func(r *schema.Result) error {
		if surveyed.Add(uint32(r.ID)); r.StdoutBytes > export.MaxResult {
			large++
		}
		return table.Survey(r)
	}); err != nil {
		return nil, err
	}
	if large > 0 {
		a.sayf("warning: the output of %s is over %s, and left out of the table; --json and --dir give it", units.Counted(large, "task"), units.RoughSize(export.MaxResult))
	}
	return func(r *schema.Result) error {
		if !surveyed.Contains(uint32(r.ID)) {
			return nil
		}
		return table.Write(r)
	}, table.WriteHeader()
}

// tagging returns a function that has write, which must write to tagged, put each task's tag before its lines.
func tagging(tagged *export.Tagged, results *export.Results, onTerminal bool, write rowWriter) rowWriter {
	return func(r *schema.Result) error {
		line, err := results.Line(r.ID)
		if err != nil {
			return err
		}
		if tagged.Begin(line.Tag()); onTerminal {
			tagged.Begin(export.TerminalText(line.Tag()))
		}
		if err := write(r); err != nil {
			return err
		}
		return tagged.End()
	}
}
