package coordinator

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// setPerTask are the variables that Salvo or a task's shell sets anew.
var setPerTask = []string{
	"SALVO_JOB_ID", "SALVO_JOB_DIR", "SALVO_TASK_ID", "SALVO_TASK_NAME", "SALVO_ATTEMPT", "SALVO_SLOT", "SALVO_CORES",
	"NITROJOBID", "NITROTASKID", "NITROTASKNAME", "PWD", "OLDPWD", "SHLVL", "_",
}

// lasts reports whether a variable should be the same at every start of a job.
func lasts(name string) bool { return !scheduler.Transient(name) && !slices.Contains(setPerTask, name) }

// digester makes the digests of one start.
type digester struct{ portable func(string) string }

func (d digester) of(name, value string) jobdir.Digest {
	hash := func(text string) uint64 {
		sum := sha256.Sum256([]byte(text))
		return binary.LittleEndian.Uint64(sum[:])
	}
	portable := d.portable(value)
	if strings.HasSuffix(name, "PATH") { // each nested login adds the same folders again
		var folders []string
		for folder := range strings.SplitSeq(portable, ":") {
			if !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
		portable = strings.Join(folders, ":")
	}
	return jobdir.Digest{Exact: hash(value), Portable: hash(portable)}
}

// options returns the digests of the flags that change what a task computes.
func (d digester) options(defaults schema.Task, terms schema.Terms) map[string]jobdir.Digest {
	options := map[string]jobdir.Digest{}
	for _, entry := range defaults.Env {
		if name, value, _ := strings.Cut(entry, "="); lasts(name) {
			options["--env "+name] = d.of(name, value)
		}
	}
	if defaults.Shell != "" {
		options["--shell"] = d.of("", defaults.Shell)
	}
	if defaults.Resident != "" {
		options["--resident"] = d.of("", defaults.Resident)
	}
	if terms.Setup != "" {
		options["--setup"] = d.of("", terms.Setup)
	}
	if terms.Pipefail {
		options["--pipefail"] = d.of("", "")
	}
	return options
}

// environment returns what this start gives its tasks.
func (c *Config) environment() jobdir.Environment {
	d := digester{scheduler.Environ(c.Env).Portable()}
	e := jobdir.Environment{Given: c.Flags["env"], Options: d.options(c.Defaults, c.Terms), Variables: map[string]jobdir.Digest{}}
	for _, entry := range c.Env {
		if name, value, _ := strings.Cut(entry, "="); value != "" && lasts(name) {
			e.Variables[name] = d.of(name, value)
		}
	}
	return e
}

// pastEnvironment returns what the last start gave its tasks. Of a job that did not
// record that, it returns what the stored flags tell, with nil for the variables.
func (c *Config) pastEnvironment(dir *jobdir.Dir, settings jobdir.Settings) (jobdir.Environment, error) {
	if e, err := dir.Environment(); err != nil {
		return jobdir.Environment{}, err
	} else if e != nil {
		return *e, nil
	}
	var defaults schema.Task
	for _, key := range []string{"env", "shell"} {
		for _, value := range settings.Flags[key] {
			_ = taskfile.Set(&defaults, key, value) // it was checked when it was given
		}
	}
	terms := schema.Terms{Setup: strings.Join(settings.Flags["setup"], ""), Pipefail: slices.Contains(settings.Flags["pipefail"], "true")}
	d := digester{scheduler.Environ(c.Env).Portable()}
	return jobdir.Environment{Given: settings.Flags["env"], Options: d.options(defaults, terms)}, nil
}

// differing returns the names whose values are not the same, in order.
func differing(past, now map[string]jobdir.Digest) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(past)), maps.Keys(now))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return past[name].Matches(now[name]) })
}
