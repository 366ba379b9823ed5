package sweep

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Spec describes a sweep as the user typed it. A job stores it by field name.
type Spec struct {
	Args  []string // all after --: the template, then any ::: and :::: groups
	Array string   // --array
	Table string   // --table
	Null  bool     // values in files and on stdin end with NUL

	Header   bool // the table has a header, even if that looks like data
	NoHeader bool // the table starts with its data

	Batch string `msgpack:",omitempty"` // as ParseBatch returns it; empty for a task to each point
}

// group is one source of values on the command line.
type group struct {
	values []string // after :::
	file   string   // after ::::, which gives a group for each file
	linked bool     // goes in step with the group before it
}

// IsSeparator reports whether arg starts a group of values.
func IsSeparator(arg string) bool {
	return arg == ":::" || arg == "::::" || arg == ":::+" || arg == "::::+"
}

func (s Spec) template() []string {
	if end := slices.IndexFunc(s.Args, IsSeparator); end >= 0 {
		return s.Args[:end]
	}
	return s.Args
}

// WithValuesFrom returns s with a file of values before its other groups.
func (s Spec) WithValuesFrom(file string) Spec {
	s.Args = slices.Insert(slices.Clone(s.Args), len(s.template()), "::::", file)
	return s
}

// groups returns the sources other than the array and the table. With no source
// at all, that is stdin.
func (s Spec) groups() ([]group, error) {
	var groups []group
	for args := s.Args[len(s.template()):]; len(args) > 0; {
		separator, linked := strings.CutSuffix(args[0], "+")
		items := Spec{Args: args[1:]}.template()
		args = args[1+len(items):]
		switch {
		case linked && len(groups) == 0:
			return nil, fmt.Errorf("%s+ needs a ::: or :::: before it to go in step with", separator)
		case separator == ":::":
			groups = append(groups, group{values: items, linked: linked})
			continue
		case len(items) == 0 || slices.Contains(items, ""):
			return nil, errors.New(":::: needs the name of a file of values, or - for stdin")
		}
		for _, file := range items {
			groups = append(groups, group{file: file, linked: linked})
		}
	}
	if len(groups) == 0 && s.Array == "" && s.Table == "" {
		groups = []group{{file: stdinName}}
	}
	return groups, nil
}

// files names every file that the sweep reads, stdin too.
func (s Spec) files() []string {
	var files []string
	groups, _ := s.groups() // Open reports it
	for _, g := range groups {
		if g.file != "" {
			files = append(files, g.file)
		}
	}
	if s.Table != "" {
		files = append(files, s.Table)
	}
	return files
}

// soleFile names the file that is the sweep's only source, or is "".
func (s Spec) soleFile() string {
	groups, _ := s.groups() // Open reports it
	switch {
	case s.Array == "" && s.Table == "" && len(groups) == 1:
		return groups[0].file
	case s.Array == "" && len(groups) == 0:
		return s.Table
	}
	return ""
}

// ReadsStdin reports whether any values come from stdin.
func (s Spec) ReadsStdin() bool {
	return slices.Contains(s.files(), stdinName)
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// Name returns a folder name that is the same whenever the arguments are: the
// program's name and a digest. Jobs are found again by it, so it must not change.
func (s Spec) Name() string {
	program := "sweep"
	for word := range strings.FieldsSeq(strings.Join(s.template(), " ")) {
		if word = strings.TrimPrefix(word, "cmd="); !strings.Contains(word, "=") {
			if base := strings.Trim(notInName.ReplaceAllString(path.Base(word), ""), ".-"); base != "" {
				program = base[:min(len(base), 32)]
			}
			break
		}
	}
	fields := append([]string{s.Array, s.Table, fmt.Sprint(s.Null)}, s.Args...)
	if s.NoHeader { // Header makes the same tasks as its absence, or none
		fields[2] += " no-header"
	}
	if s.Batch != "" {
		fields[2] += " batch " + s.Batch
	}
	sum := sha256.Sum256([]byte(strings.Join(fields, "\x00")))
	return fmt.Sprintf("%s-%x", program, sum[:5])
}
