package snakemake

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// mostNameRunes keeps a name within the task file's limit, however long the wildcards are.
const mostNameRunes = 200

// properties is the comment in which a job script describes itself.
type properties struct {
	Rule      string
	Group     string `json:"groupid"` // in place of Rule, for several rules in one script
	Wildcards map[string]json.RawMessage
	Output    []string
	Threads   json.RawMessage
	Resources map[string]json.RawMessage
}

// resources gives each option of a task its unit, and the resources of a rule that can set it.
var resources = []struct {
	option, unit string
	names        []string
}{
	{"memory", "M", []string{"mem_mb", "mem_mib"}}, // Slurm too reads mem_mb as MiB
	{"maxtime", "m", []string{"runtime"}},
	{"gpus", "", []string{"gpu", "gpus", "nvidia_gpu"}},
}

// readScript returns the task that runs a job script. Its label is the same for each script that
// writes the same files from the same folder.
func readScript(path, folder string) (schema.Task, error) {
	script, err := os.ReadFile(path)
	if err != nil {
		return schema.Task{}, err
	}
	_, rest, found := bytes.Cut(script, []byte("\n# properties = "))
	if !found {
		return schema.Task{}, fmt.Errorf("%s has no line \"# properties = {properties}\", so it is not a job script of Snakemake's", path)
	}
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	p, err := decode(line)
	if err != nil {
		return schema.Task{}, fmt.Errorf("the properties in %s: %w", path, err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return schema.Task{}, err
	}
	return p.task(path, folder)
}

func (p *properties) task(script, folder string) (schema.Task, error) {
	name := cmp.Or(p.Rule, p.Group)
	for _, wildcard := range slices.Sorted(maps.Keys(p.Wildcards)) {
		name += "." + text(p.Wildcards[wildcard])
	}
	made := slices.Sorted(slices.Values(p.Output))
	if len(made) == 0 {
		made = []string{name}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", folder, made))
	task := schema.Task{
		Name: fmt.Sprintf("%.*s", mostNameRunes, name), Labels: []string{fmt.Sprintf("output-%x", sum[:8])}, Command: taskfile.Quote(script),
	}
	failed := set(&task, "threads", "cores", text(p.Threads), "")
	for _, r := range resources {
		if at := slices.IndexFunc(r.names, func(name string) bool { return isGiven(text(p.Resources[name])) }); at >= 0 {
			failed = errors.Join(failed, set(&task, r.names[at], r.option, text(p.Resources[r.names[at]]), r.unit))
		}
	}
	if failed != nil {
		return task, fmt.Errorf("%s: %w", task.Name, failed)
	}
	return task, nil
}

func set(task *schema.Task, resource, option, value, unit string) error {
	if isGiven(value) {
		if err := taskfile.Set(task, option, value+unit); err != nil {
			return fmt.Errorf("its %s is %s: %w", resource, value, err)
		}
	}
	return nil
}

// isGiven is false also for what Snakemake writes for a value that it does not know yet.
func isGiven(value string) bool { return !slices.Contains([]string{"", "0", "null", "<TBD>"}, value) }

// text returns a JSON string without its quotes, and any other value as it is written.
func text(value json.RawMessage) string {
	var unquoted string
	if json.Unmarshal(value, &unquoted) != nil {
		return string(value)
	}
	return unquoted
}

// pythonNumbers are what Python's JSON writes for floats that have no digits, as a rule's params may be.
var pythonNumbers = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

func decode(line []byte) (p properties, err error) {
	line = pythonNumbers.ReplaceAllFunc(line, func(word []byte) []byte {
		if word[0] == '"' {
			return word
		}
		return []byte("null")
	})
	err = json.Unmarshal(line, &p)
	return p, err
}
