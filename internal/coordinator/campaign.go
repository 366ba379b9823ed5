package coordinator

import (
	"cmp"

	"salvo/internal/units"
	"salvo/schema"
)

// addUp gives a run the sums over the job's starts, this one included. Worker jobs record their own grants.
func (j *job) addUp(run *schema.Run) {
	if run.Rounds = j.before.Rounds; j.config.Allocation.JobID != "" {
		run.Rounds++
	}
	run.Granted = j.before.Granted
	for _, node := range j.config.Allocation.Nodes {
		j.mu.Lock()
		until := units.Earlier(j.released[node.Name], run.Updated)
		j.mu.Unlock()
		run.Granted += float64(cmp.Or(node.Cores, j.roster.CoresOf(node.Name))) * until.Sub(run.Started).Seconds()
	}
}
