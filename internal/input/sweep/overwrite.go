package sweep

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"salvo/internal/input/taskfile"
)

var (
	// outputFlag is how most programs are told which file to write.
	outputFlag = regexp.MustCompile(`^(?:-o|--out(?:put)?(?:-?file)?)(?:=|$)`)
	fileName   = regexp.MustCompile(`^[^=]*\.[A-Za-z]\w*$`)
	// perTask matches the variables that differ between tasks.
	perTask = regexp.MustCompile(`^(?:SALVO_(?:TASK_|SLOT)\w*|NITROTASK\w+|S?RANDOM|BASHPID|EPOCHREALTIME|PWD|\W|\d+)$`)
)

// output is a file that a template's command writes from its start.
type output struct {
	typed string
	by    []*placeholder // those that its path depends on
}

// findOutputs returns the files that a command overwrites, as far as its text
// shows them. options are the words before it, and may set its folder or variables.
func (all placeholders) findOutputs(options []string, command string) []output {
	command = strings.ToValidUTF8(command, "_")
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil // place has reported it
	}
	line := strings.Join(append(slices.Clone(options), command), " ")
	var folder []*placeholder
	for _, option := range options {
		if strings.HasPrefix(option, "dir=") {
			folder = all.in(option)
		}
	}
	var outputs []output
	unknownFolder := false
	add := func(word *syntax.Word, path string) {
		by := all.in(path)
		if !strings.HasPrefix(path, "/") {
			by = append(by, folder...)
		}
		if !unknownFolder && !varies(word, line) && !strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "-") {
			typed := command[word.Pos().Offset():word.End().Offset()]
			outputs = append(outputs, output{typed: all.unmark(outputFlag.ReplaceAllString(typed, "")), by: by})
		}
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Redirect:
			if node.Op == syntax.RdrOut || node.Op == syntax.RdrClob || node.Op == syntax.RdrAll {
				add(node.Word, literal(node.Word))
			}
		case *syntax.CallExpr:
			for i := 1; i < len(node.Args); i++ {
				program, previous, arg := literal(node.Args[0]), literal(node.Args[i-1]), literal(node.Args[i])
				switch flag := outputFlag.FindString(arg); {
				case program == "cd" || program == "pushd":
					folder, unknownFolder = append(folder, all.in(arg)...), unknownFolder || varies(node.Args[i], line)
				case previous == "tee", outputFlag.FindString(previous) == previous && previous != "" && program != "grep" && fileName.MatchString(arg):
					add(node.Args[i], arg)
				case flag != "" && fileName.MatchString(arg[len(flag):]):
					add(node.Args[i], arg[len(flag):])
				}
			}
		}
	}
	return outputs
}

// varies reports whether the shell may expand a word of a task's line differently
// for each task.
func varies(word *syntax.Word, line string) bool {
	for node := range syntax.Preorder(word) {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp:
			return true
		case *syntax.ParamExp:
			if node.Param == nil || perTask.MatchString(node.Param.Value) || taskfile.Assigns(line, node.Param.Value) {
				return true
			}
		}
	}
	return false
}

// warnOfOverwrites warns of a file whose path leaves out a source of several
// values, so that the tasks which differ only in that source all write it.
func (s *Sweep) warnOfOverwrites() {
	for _, out := range s.template.outputs {
		first := 0
		for _, source := range s.sources {
			tellsApart := func(p *placeholder) bool {
				return p.field == allValues || p.field == sequence || p.field == slot || p.field >= first && p.field < first+source.width
			}
			switch {
			case source.counted && source.count < 2, slices.ContainsFunc(out.by, tellsApart):
			case len(out.by) == 0:
				s.warnings.addf("every task overwrites %.80q; put {#} or a value in its name, or leave it out and use -k", out.typed)
			default:
				s.warnings.addf("several tasks overwrite %.80q, since its name has no value of one of the sources; put {#} in it", out.typed)
			}
			first += source.width
		}
	}
}
