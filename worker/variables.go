package worker

import (
	"strconv"
	"strings"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// variables is the KEY=value entries that describe an attempt. From one task of
// a run to the next, most often only the id differs, so the rest is kept.
type variables struct {
	list []string // starts with the two for the id
	of   setting
}

// setting is all but the id that goes into variables.
type setting struct {
	name                 string
	attempt, slot, cores int
	gpus                 bool
}

// update returns the entries for a task, which are valid until the next call.
// With hideGPUs, it sees only the GPUs it was granted even if those are none.
func (v *variables) update(n *node, task *schema.Task, grant slots.Grant, hideGPUs bool) []string {
	now := setting{task.Name, task.Attempt, grant.Slot, task.Cores, len(grant.GPUs) > 0 || hideGPUs}
	if now != v.of || now.gpus || v.list == nil {
		cores := strconv.Itoa(task.Cores)
		v.of, v.list = now, append(v.list[:0], "", "",
			"SALVO_TASK_NAME="+task.Name, "NITROTASKNAME="+task.Name, "SALVO_ATTEMPT="+strconv.Itoa(task.Attempt),
			"SALVO_SLOT="+strconv.Itoa(grant.Slot+1), "SALVO_CORES="+cores)
		if n.threads {
			v.list = append(v.list, "OMP_NUM_THREADS="+cores)
		}
		if now.gpus {
			v.list = append(v.list, n.gpuVariables(grant.GPUs)...)
		}
	}
	var digits [20]byte
	id := string(strconv.AppendUint(digits[:0], task.ID, 10))
	v.list[0], v.list[1] = "SALVO_TASK_ID="+id, "NITROTASKID="+id
	return v.list
}

func (n *node) gpuVariables(granted []int) []string {
	devices, ordinals := make([]string, len(granted)), make([]string, len(granted))
	for i, gpu := range granted {
		devices[i], ordinals[i] = n.GPUs[gpu], strconv.Itoa(i)
	}
	rocm := "ROCR_VISIBLE_DEVICES=" + strings.Join(devices, ",")
	if n.rocm {
		devices = ordinals // HIP applies CUDA's list to what ROCm's has left
	}
	return []string{rocm, "CUDA_VISIBLE_DEVICES=" + strings.Join(devices, ",")}
}
