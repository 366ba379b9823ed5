package inventory

import (
	"cmp"
	"maps"
	"slices"

	"salvo/schema"
)

// Node is what one node gives to tasks, and how much of that is free.
type Node struct {
	Name          string `json:"name"`
	State         string `json:"state"`
	CPUModel      string `json:"cpu_model"`
	Cores         int    `json:"cores"`
	FreeCores     int    `json:"free_cores"`
	Memory        int64  `json:"memory"`
	MemoryPerCore int64  `json:"memory_per_core"`
	GPUs          int    `json:"gpus"`
	FreeGPUs      int    `json:"free_gpus"`
}

// Group counts the nodes that have the same number of free cores.
type Group struct {
	Nodes     int `json:"nodes"`
	FreeCores int `json:"free_cores"`
}

// Report lists the nodes of an allocation or of a job.
type Report struct {
	Scheduler string  `json:"scheduler"`
	JobID     string  `json:"job_id"`
	Nodes     []Node  `json:"nodes"`
	Groups    []Group `json:"groups"`
}

// OfJob lists the workers of a job, less those that another has replaced.
func OfJob(run schema.Run) Report {
	live := run.State.Live()
	report := Report{Scheduler: run.Scheduler, JobID: run.JobID, Nodes: []Node{}}
	departed := func(w schema.Worker) bool { return w.State == schema.WorkerLeft || w.State == schema.WorkerLost }
	listed := map[string]bool{}
	for _, w := range run.Workers {
		listed[w.Host] = listed[w.Host] || !departed(w)
	}
	for _, w := range slices.Backward(run.Workers) {
		if departed(w) && listed[w.Host] { // another has taken its place
			continue
		}
		listed[w.Host] = true
		node := newNode(w.Host, string(w.State), w.CPUModel, w.Capacity)
		if live && w.State == schema.WorkerActive {
			node.FreeCores, node.FreeGPUs = w.Capacity.Cores-w.Busy.Cores, w.Capacity.GPUs-w.Busy.Devices()
		}
		report.Nodes = append(report.Nodes, node)
	}
	for _, name := range run.Missing {
		report.Nodes = append(report.Nodes, Node{Name: name, State: "missing"})
	}
	slices.SortStableFunc(report.Nodes, func(a, b Node) int { // n2 before n10
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	report.group()
	return report
}

func newNode(name, state, model string, has schema.Resources) Node {
	return Node{
		Name: name, State: state, CPUModel: model, Cores: has.Cores, GPUs: has.GPUs,
		Memory: has.Memory, MemoryPerCore: has.Memory / int64(max(has.Cores, 1)),
	}
}

func (r *Report) group() {
	counts := map[int]int{}
	for _, node := range r.Nodes {
		counts[node.FreeCores]++
	}
	r.Groups = []Group{}
	for _, free := range slices.Sorted(maps.Keys(counts)) {
		r.Groups = append(r.Groups, Group{Nodes: counts[free], FreeCores: free})
	}
}
