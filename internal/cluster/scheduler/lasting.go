package scheduler

import (
	"regexp"
	"slices"
	"strings"
)

// shortestID is the least length of a job id that is looked for in other values. A
// shorter one would too often be there by chance.
const shortestID = 4

var (
	// workIndices are those of batchVariables that tell a batch job which work is its own.
	workIndices = names{"SLURM_ARRAY_TASK_*", "SLURM_PROCID", "PBS_ARRAYID", "PBS_ARRAY_INDEX", "LSB_JOBINDEX*", "SGE_TASK_*"}
	jobIDs      = names{"SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"}
	transient   = slices.Concat(nodeLocal, slotOwned, batchVariables, stepVariables, threadCounts)
	number      = regexp.MustCompile(`\d+`)
)

// Transient reports whether a variable describes the node or the batch job, and so
// may differ between two starts of the same work.
func Transient(name string) bool { return transient.holds(name) && !workIndices.holds(name) }

// Portable returns a function that takes this batch job's TMPDIR and ids out of a
// value, such as /scratch/$SLURM_JOB_ID, so that it is the same in the next one.
func (e Environ) Portable() func(value string) string {
	var ids []string
	for _, name := range jobIDs {
		if id := number.FindString(e.Get(name)); len(id) >= shortestID {
			ids = append(ids, id)
		}
	}
	temp := strings.TrimRight(e.Get("TMPDIR"), "/")
	return func(value string) string {
		if temp != "" && temp != "/tmp" {
			value = strings.ReplaceAll(value, temp, "$TMPDIR")
		}
		if len(ids) == 0 {
			return value
		}
		return number.ReplaceAllStringFunc(value, func(digits string) string {
			if slices.Contains(ids, digits) {
				return "$JOB_ID"
			}
			return digits
		})
	}
}
