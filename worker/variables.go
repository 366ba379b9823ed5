package worker

import (
	"slices"
	"strconv"
	"strings"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// variables appends the KEY=value entries that describe an attempt. With hideGPUs,
// it sees only the GPUs it was granted even if those are none.
func (n *node) variables(list []string, task *schema.Task, grant slots.Grant, hideGPUs bool) []string {
	id, cores := strconv.FormatUint(task.ID, 10), strconv.Itoa(task.Cores)
	// One string holds them all, and no value can hold a NUL.
	all := "SALVO_TASK_ID=" + id + "\x00NITROTASKID=" + id + "\x00SALVO_TASK_NAME=" + task.Name + "\x00NITROTASKNAME=" + task.Name +
		"\x00SALVO_ATTEMPT=" + strconv.Itoa(task.Attempt) + "\x00SALVO_SLOT=" + strconv.Itoa(grant.Slot+1) + "\x00SALVO_CORES=" + cores +
		"\x00OMP_NUM_THREADS=" + cores
	if list = slices.AppendSeq(list, strings.SplitSeq(all, "\x00")); !n.threads {
		list = list[:len(list)-1]
	}
	if len(grant.GPUs) > 0 || hideGPUs {
		list = append(list, n.GPUVariables(grant.GPUs)...)
	}
	return append(list, n.view.Variables(task.Cores)...)
}
