package taskfile

import (
	"errors"
	"strings"

	"salvo/schema"
)

// maxProgram leaves room in one argument of bash for what the worker adds to a line.
const maxProgram = 32 << 10

func setResident(task *schema.Task, value string) error {
	switch {
	case strings.TrimSpace(value) == "":
		return errors.New("names no program")
	case strings.EqualFold(value, "none"):
		value = ""
	}
	return setText(&task.Resident, value, maxProgram)
}

// checkCall says why a task cannot be a call to its resident program.
func checkCall(task *schema.Task) error {
	if task.Resident == "" {
		return errors.New("resident-values: it needs a resident-program= to send them to")
	} else if task.Ranks > 0 {
		return errors.New("an MPI task cannot be a call to a resident program: give it resident-program=none")
	}
	var room [256]byte
	_, err := task.AppendValues(room[:0])
	return err
}
