package taskfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salvo/internal/units"
	"salvo/schema"
)

// The limits of a task's options.
const (
	maxCores    = 65536
	maxGPUs     = 1024
	maxRanks    = 1 << 20
	maxRetries  = 1000
	maxName     = 1024 // bytes, like those below
	maxLabel    = 128
	maxPath     = 4095
	maxVariable = 128<<10 - 1 // Linux's limit for one KEY=value
	maxLabels   = 32
	maxEnv      = 1024 // variables
)

var errNoCommand = errors.New("no command")

// Parse turns a line into a task, which takes from defaults whatever the line
// does not say. The error is the reason why the line is invalid; the task then
// has the whole line as its command, and its name and labels if they are known.
// The task may share slices with defaults, which Parse never writes to.
func Parse(text string, defaults schema.Task) (schema.Task, error) {
	err := ParseOver(&defaults, text)
	return defaults, err
}

// ParseOver is Parse in place, for a task that holds the defaults.
func ParseOver(task *schema.Task, text string) (err error) {
	if task.Command, task.Cores = text, max(task.Cores, 1); !isBare(text) {
		*task, err = parseOptions(text, *task)
	}
	if (task.Resident != "" || task.Values != "") && err == nil {
		if err = checkCall(task); err != nil {
			task.Command = text
		}
	}
	return err
}

// isBare is a quick test that text is a command with no options. If it fails,
// the line needs a full parse.
func isBare(text string) bool {
	n := keyLength(text)
	if n == 0 {
		return text != "" && text[0] != '#' && !isBlank(text[0])
	}
	return !strings.HasPrefix(text[n:], "=") && !strings.HasPrefix(text[n:], " =")
}

func parseOptions(text string, defaults schema.Task) (schema.Task, error) {
	options, command, err := Split(text)
	task := defaults
	task.Env, task.Labels, task.Parents = slices.Clip(task.Env), slices.Clip(task.Labels), slices.Clip(task.Parents)
	var seen []string
	for _, option := range options {
		bad := option.apply(&task)
		if !isList(option.Key) && option.Key != "labels" {
			if slices.Contains(seen, option.Key) {
				bad = errors.New("given twice")
			} else {
				seen = append(seen, option.Key)
			}
		}
		if bad != nil && err == nil {
			err = fmt.Errorf("%s: %w", option.Key, bad)
		}
	}
	if err == nil && (command == "" || command[0] == '#') {
		err = errNoCommand
	}
	if err != nil {
		defaults.Name, defaults.Labels = task.Name, task.Labels
		return defaults, err
	}
	task.Command = command
	return task, nil
}

func (o Option) apply(task *schema.Task) error {
	if o.raw == "" {
		return errors.New("no value follows the =")
	}
	if (o.Key == "dir" || o.Key == "shell") && o.raw[0] == '~' {
		return errors.New("~ is not expanded in an option; write the path in full")
	}
	value, err := unquote(o.raw, isList(o.Key))
	if err != nil {
		return err
	}
	return Set(task, o.Key, value)
}

// Set gives task one option, as a line would. The key must be an option's, in
// lower case, and the value has no quotes left.
func Set(task *schema.Task, key, value string) error {
	if name, named := strings.CutPrefix(key, needsPrefix); named {
		return setNeed(task, name, value)
	}
	if isSweepKey(key) {
		return errSweepLine
	}
	return setters[key](task, value)
}

// isOption reports whether a key, in lower case, is an option's.
func isOption(key string) bool {
	return setters[key] != nil || strings.HasPrefix(key, needsPrefix) || isSweepKey(key)
}

// CheckValues returns the reason why an option of a line has a bad value, whatever the defaults are.
func CheckValues(text string) error {
	options, _, _ := Split(text) // Parse reports the rest
	var task schema.Task
	for _, option := range options {
		if err := option.apply(&task); err != nil {
			return fmt.Errorf("%s: %w", option.Key, err)
		}
	}
	return nil
}

var setters = map[string]func(t *schema.Task, value string) error{
	"name":    func(t *schema.Task, v string) error { return setText(&t.Name, v, maxName) },
	"dir":     func(t *schema.Task, v string) error { return setText(&t.Dir, v, maxPath) },
	"cores":   func(t *schema.Task, v string) error { return setCount(&t.Cores, v, 1, maxCores) },
	"gpus":    setGPUs,
	"retries": func(t *schema.Task, v string) error { return setCount(&t.Retries, v, 0, maxRetries) },
	"memory":  func(t *schema.Task, v string) error { return setLimit(&t.Memory, v, units.ParseSize) },
	"maxtime": func(t *schema.Task, v string) error { return setLimit(&t.MaxTime, v, units.ParseTime) },
	"labels":  addLabels,
	"env":     addEnv,
	"shell": func(t *schema.Task, v string) (err error) {
		t.Shell, err = ParseShell(v)
		return err
	},

	// A key of letters alone would be a shell assignment in older task files.
	"depends-on":     func(t *schema.Task, v string) error { return addParents(t, v, false) },
	"depends-on-end": func(t *schema.Task, v string) error { return addParents(t, v, true) },
	"max-memory":     func(t *schema.Task, v string) error { return setLimit(&t.MaxMemory, v, units.ParseSize) },
	"mpi-ranks":      func(t *schema.Task, v string) error { return setCount(&t.Ranks, v, 1, maxRanks) },
	"start-priority": setPriority,

	"resident-program": setResident,
	"resident-values":  func(t *schema.Task, v string) error { return setText(&t.Values, v, MaxLine) },
}

func setPriority(task *schema.Task, value string) error {
	for task.Priority = schema.Low; task.Priority <= schema.High; task.Priority++ {
		if strings.EqualFold(value, task.Priority.String()) {
			return nil
		}
	}
	task.Priority = schema.Normal
	return fmt.Errorf("%.40q is not high, normal or low", value)
}

func setText(field *string, value string, limit int) error {
	if len(value) > limit {
		return fmt.Errorf("longer than %d bytes", limit)
	}
	*field = value
	return nil
}

func setCount(field *int, value string, least, most int) error {
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		return fmt.Errorf("%.40q is not a whole number from %d to %d", value, least, most)
	}
	*field = n
	return nil
}

func setLimit[T ~int64](field *T, value string, parse func(string) (T, error)) (err error) {
	if strings.EqualFold(value, "none") {
		value = "0"
	}
	*field, err = parse(value)
	return err
}

func addLabels(task *schema.Task, value string) error {
	for label := range strings.SplitSeq(value, ",") {
		switch label = strings.Trim(label, blanks); {
		case label == "":
			return errors.New("a label is empty; write labels=a,b with no blanks")
		case len(label) > maxLabel:
			return fmt.Errorf("a label is longer than %d bytes", maxLabel)
		case slices.Contains(task.Labels, label):
		case len(task.Labels) == maxLabels:
			return fmt.Errorf("more than %d labels", maxLabels)
		default:
			task.Labels = append(task.Labels, label)
		}
	}
	return nil
}

func addEnv(task *schema.Task, value string) error {
	env, err := ParseEnv(value)
	if len(task.Env)+len(env) > maxEnv {
		return fmt.Errorf("more than %d variables", maxEnv)
	}
	task.Env = append(task.Env, env...)
	return err
}

// ParseEnv reads A=1,B=2 into KEY=value items. A comma starts a new item only
// before KEY=, so GPUS=0,1 is one.
func ParseEnv(value string) ([]string, error) {
	if !startsVariable(value) {
		return nil, fmt.Errorf("%.40q is not KEY=value or a list of such, as in SEED=7,MODE=fast", value)
	}
	var env []string
	for start, end := 0, 0; end <= len(value); end++ {
		if end < len(value) && (value[end] != ',' || !startsVariable(value[skipBlanks(value, end+1):])) {
			continue
		}
		if end-start > maxVariable {
			return nil, errors.New("a variable is over 128 KiB, which Linux does not allow")
		}
		env = append(env, strings.ReplaceAll(value[start:end], quotedComma, ","))
		start = skipBlanks(value, end+1)
	}
	return env, nil
}

func startsVariable(text string) bool {
	n := 0
	for n < len(text) && isNameByte(text[n]) {
		n++
	}
	return n > 0 && !isDigit(text[0]) && strings.HasPrefix(text[n:], "=")
}

// ParseShell reads default, none or a path into a task's Shell.
func ParseShell(value string) (string, error) {
	switch {
	case strings.EqualFold(value, "default"):
		return "", nil
	case strings.EqualFold(value, schema.ShellNone):
		return schema.ShellNone, nil
	case !strings.Contains(value, "/") || len(value) > maxPath:
		return "", fmt.Errorf("%.40q is not default, none or a path such as /bin/sh", value)
	}
	return value, nil
}
