package worker

import (
	"strconv"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// variables holds the KEY=value entries of a run's last attempt. Most are the same for its next.
type variables struct {
	list []string // two for the task's id, and then those of the description
	of   description
}

// description is what the variables say of an attempt, but for its task's id.
type description struct {
	name                 string
	attempt, slot, cores int
}

// variables returns the entries that describe an attempt, in the memory of v. With hideGPUs,
// it sees only the GPUs it was granted even if those are none.
func (n *node) variables(v *variables, task *schema.Task, grant slots.Grant, hideGPUs bool) []string {
	if d := (description{task.Name, task.Attempt, grant.Slot + 1, task.Cores}); d != v.of {
		cores := strconv.Itoa(d.cores)
		v.list = append(v.list[:0], "", "", "SALVO_TASK_NAME="+d.name, "NITROTASKNAME="+d.name,
			"SALVO_ATTEMPT="+strconv.Itoa(d.attempt), "SALVO_SLOT="+strconv.Itoa(d.slot), "SALVO_CORES="+cores)
		if n.threads {
			v.list = append(v.list, "OMP_NUM_THREADS="+cores)
		}
		v.of = d
	}
	const ours, nitros = "SALVO_TASK_ID=", "NITROTASKID="
	text := strconv.AppendUint(append(make([]byte, 0, 80), ours...), task.ID, 10)
	both := string(append(append(text, nitros...), text[len(ours):]...))
	list := v.list
	list[0], list[1] = both[:len(text)], both[len(text):]
	if task.Memory > 0 {
		list = append(list, "SALVO_MEMORY_MB="+strconv.FormatInt(task.Memory>>20, 10))
	}
	if task.GPUShare > 0 {
		list = append(list, "SALVO_GPU_SHARE="+strconv.FormatFloat(task.GPUShare.Fraction(), 'g', 6, 64))
	}
	if len(grant.GPUs) > 0 || hideGPUs {
		list = append(list, n.GPUVariables(grant.GPUs)...)
	}
	return append(list, n.view.Variables(task.Cores)...)
}
