package worker

import (
	"strconv"
	"strings"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// variables returns the KEY=value entries that describe an attempt. With hideGPUs,
// it sees only the GPUs it was granted even if those are none.
func (n *node) variables(task *schema.Task, grant slots.Grant, hideGPUs bool) []string {
	id, cores := strconv.FormatUint(task.ID, 10), strconv.Itoa(task.Cores)
	list := []string{
		"SALVO_TASK_ID=" + id, "NITROTASKID=" + id, "SALVO_TASK_NAME=" + task.Name, "NITROTASKNAME=" + task.Name,
		"SALVO_ATTEMPT=" + strconv.Itoa(task.Attempt), "SALVO_SLOT=" + strconv.Itoa(grant.Slot+1), "SALVO_CORES=" + cores,
	}
	if n.threads {
		list = append(list, "OMP_NUM_THREADS="+cores)
	}
	if len(grant.GPUs) > 0 || hideGPUs {
		list = append(list, n.gpuVariables(grant.GPUs)...)
	}
	return list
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
