package taskfile

import (
	"strconv"
	"strings"

	"salvo/internal/units"
	"salvo/schema"
)

// Format writes a valid task as a line that Parse reads back, given no defaults.
func Format(task *schema.Task) string {
	var options []string
	add := func(given bool, key, value string) {
		if given {
			options = append(options, key+"="+Quote(value))
		}
	}
	add(task.Name != "", "name", task.Name)
	add(len(task.Labels) > 0, "labels", strings.Join(task.Labels, ","))
	add(task.Cores > 1, "cores", strconv.Itoa(task.Cores))
	add(task.Memory > 0, "memory", units.ExactSize(task.Memory))
	add(task.Devices() > 0, "gpus", task.GPUText())
	add(task.MaxTime > 0, "maxtime", units.ExactTime(task.MaxTime))
	add(task.Retries > 0, "retries", strconv.Itoa(task.Retries))
	for _, variable := range task.Env {
		key, value, _ := strings.Cut(variable, "=")
		add(true, "env="+key, value)
	}
	add(task.Shell != "", "shell", task.Shell)
	add(task.Dir != "", "dir", task.Dir)
	for _, parent := range task.Parents {
		add(true, parent.Option(), formatParent(parent.Pattern))
	}
	for need := range task.Needs.Plus(task.Shared).All() {
		add(true, needsPrefix+need.Name, units.Amount(need.N, need.Size))
	}
	add(task.MaxMemory > 0, "max-memory", units.ExactSize(task.MaxMemory))
	add(task.Ranks > 0, "mpi-ranks", strconv.Itoa(task.Ranks))
	add(task.Priority != schema.Normal, "start-priority", task.Priority.String())
	add(task.Resident != "", "resident-program", task.Resident)
	add(task.Values != "", "resident-values", task.Values)
	return Join(options, task.Command)
}

// Join writes key=value words and a command as one line, in which no part of
// the command can be taken for an option.
func Join(options []string, command string) string {
	if len(options) == 0 && isBare(command) {
		return command
	}
	marker := "cmd="
	if strings.Contains(command, "cmd") {
		marker = "cmd= " // or "cmd=ls; $cmd" would read as an assignment
	}
	return strings.Join(append(options[:len(options):len(options)], marker+command), " ")
}
