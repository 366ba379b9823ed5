package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"salvo/internal/input/sweep"
	"salvo/internal/input/taskfile"
)

// sourceFlags reads "[FILE | -] [-- TEMPLATE]" and the flags that go with it.
type sourceFlags struct {
	array, batch string
	tables       []string
	null         bool

	header, noHeader bool

	flags *pflag.FlagSet
}

func (f *sourceFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	flags.Var(listValue(&f.array), "array", "give the template the numbers of a `RANGE`, such as 1-1000 or 0-90:10")
	flags.StringArrayVar(&f.tables, "table", nil, "give the template the rows of a CSV or TSV `FILE` with a header, as {column}")
	flags.BoolVar(&f.noHeader, "no-header", false, "the first row of --table is data; use its columns as {1}, {2} and so on")
	flags.BoolVar(&f.header, "header", false, "the first row of --table is its header, even if it looks like data")
	flags.StringVar(&f.batch, "batch", "", "give each task `N` values, or with auto as many as fit in a command line")
	flags.BoolVarP(&f.null, "null", "0", false, "values on stdin and in files end with NUL, as from find -print0")
}

// resolve returns the input that a command's positional arguments name. dashAt
// is how many stand before --, or -1 if there is none. With no arguments the
// result is the zero Input, which reads stdin. A file before a template holds
// its values.
func (f *sourceFlags) resolve(args []string, dashAt int) (sweep.Input, error) {
	if dashAt < 0 {
		dashAt = len(args)
	}
	files, template := args[:dashAt], args[dashAt:]
	resident := f.given("resident") && !strings.EqualFold(f.flags.Lookup("resident").Value.String(), "none")
	if resident && len(template) == 0 {
		files, template = f.valuesOnly(files)
	} else if resident && sweep.IsSeparator(template[0]) {
		template = append([]string{"{}"}, template...)
	}
	switch {
	case slices.ContainsFunc(files, sweep.IsSeparator):
		return sweep.Input{}, errors.New("put -- before the command, as in: -- gzip {} ::: a b")
	case len(files) > 1:
		return sweep.Input{}, fmt.Errorf("give one task file, not both %q and %q; a command goes after --", files[0], files[1])
	case slices.Contains(files, ""):
		return sweep.Input{}, errors.New("the name of the task file is empty")
	}
	switch {
	case f.flags.Changed("array") && f.array == "":
		return sweep.Input{}, errors.New("the value of --array is empty")
	case slices.Contains(f.tables, ""):
		return sweep.Input{}, errors.New("the value of --table is empty")
	case len(f.tables) > 1:
		return sweep.Input{}, fmt.Errorf("give one --table, not both %q and %q; salvo add can give a job the rows of another", f.tables[0], f.tables[1])
	case (f.header || f.noHeader) && len(f.tables) == 0:
		return sweep.Input{}, errors.New("--header and --no-header need a --table")
	case f.header && f.noHeader:
		return sweep.Input{}, errors.New("give --header or --no-header, not both")
	case len(template) > 0:
		return f.sweep(files, template)
	case f.given("batch"):
		return sweep.Input{}, errors.New("--batch needs a command after --, as in: --batch 10 -- gzip {}; in a task file, write sweep-batch=")
	case f.array != "" || len(f.tables) > 0 || f.null:
		return sweep.Input{}, errors.New("--array, --table and -0 need a command after --, as in: --array 1-10 -- ./sim {}")
	case len(files) == 1:
		return sweep.Input{File: files[0]}, nil
	}
	return sweep.Input{}, nil
}

func (f *sourceFlags) given(name string) bool {
	flag := f.flags.Lookup(name)
	return flag != nil && flag.Changed
}

// valuesOnly supplies the template that calls to a resident program need not have. A file that
// is named alone stays a task file, and so does the stdin of a job that waits for tasks.
func (f *sourceFlags) valuesOnly(args []string) (files, template []string) {
	first := slices.IndexFunc(args, sweep.IsSeparator)
	switch {
	case first >= 0:
		return args[:first], append([]string{"{}"}, args[first:]...)
	case f.array != "" || len(f.tables) > 0 || f.null || f.batch != "", len(args) == 0 && !f.given("open") && !f.given("linger"):
		return args, []string{"{}"}
	}
	return args, nil
}

func (f *sourceFlags) sweep(files, template []string) (sweep.Input, error) {
	// Values are quoted for the shell, which the same command's --shell may change.
	if flag := f.flags.Lookup("shell"); flag != nil && flag.Changed {
		shell, err := taskfile.ParseShell(flag.Value.String())
		if err == nil {
			err = sweep.CheckShell(shell)
		}
		if err != nil {
			return sweep.Input{}, fmt.Errorf("--shell: %w", err)
		}
	}
	spec := sweep.Spec{Args: template, Array: f.array, Table: cmp.Or(f.tables...), Null: f.null, Header: f.header, NoHeader: f.noHeader}
	if f.given("batch") {
		var err error
		if spec.Batch, err = sweep.ParseBatch(f.batch); err != nil {
			return sweep.Input{}, fmt.Errorf("--batch: %w", err)
		}
	}
	if len(files) == 1 && (files[0] != "-" || !spec.ReadsStdin()) {
		spec = spec.WithValuesFrom(files[0])
	}
	return sweep.Input{Sweep: &spec}, nil
}
