package dashboard

import (
	"cmp"
	"maps"
	"slices"

	"salvo/internal/view/terminal"
	"salvo/schema"
)

// overview is all that the page shows above the table of tasks. The workers
// and hosts of its Status are folded into Nodes.
type overview struct {
	terminal.Status
	Nodes []node `json:"nodes"`
	// CarryOn is the command that gets a stopped job further. That is a replay if it is AtBarrier.
	CarryOn   string `json:"carry_on"`
	Where     string `json:"where,omitzero"` // as in terminal.Status.WhereNote
	AtBarrier bool   `json:"at_barrier"`
}

// node is one host with all its workers, past and present.
type node struct {
	Name     string             `json:"name"`
	State    schema.WorkerState `json:"state,omitzero"` // empty if it had no worker in the last start
	Cores    int                `json:"cores,omitzero"` // of its workers in service
	Busy     int                `json:"busy,omitzero"`
	GPUs     int                `json:"gpus,omitzero"`
	BusyGPUs int                `json:"busy_gpus,omitzero"`
	Attempts uint64             `json:"attempts,omitzero"`
	Failed   uint64             `json:"failed,omitzero"`
	Held     float64            `json:"held,omitzero"` // core seconds
	Suspect  bool               `json:"suspect,omitzero"`
}

// missing is the state of a node whose worker never joined.
const missing schema.WorkerState = "missing"

// stateOrder ranks the states of a node's workers. The node has the last.
var stateOrder = []schema.WorkerState{
	missing, schema.WorkerLeft, schema.WorkerLost, schema.WorkerPaused, schema.WorkerActive, schema.WorkerBenched,
}

// newOverview takes a status whose commands name the job by its path, and the name to show for it.
func newOverview(s terminal.Status, name string) overview {
	o := overview{Status: s, Nodes: newNodes(&s), CarryOn: s.CarryOn(), Where: s.WhereNote(), AtBarrier: s.NeedsReplay()}
	if o.Dir = name; o.AtBarrier {
		o.CarryOn = terminal.Command("replay", s.Dir)
	}
	o.Workers, o.Hosts, o.Missing = nil, nil, nil
	return o
}

func newNodes(s *terminal.Status) []node {
	byName := map[string]node{}
	for _, h := range s.Hosts {
		byName[h.Name] = node{Name: h.Name, Attempts: h.Attempts, Failed: h.Failed, Held: h.HeldSeconds, Suspect: h.Suspect}
	}
	for _, name := range s.Missing {
		n := byName[name]
		n.Name, n.State = name, missing
		byName[name] = n
	}
	for _, w := range s.Workers {
		n := byName[w.Host]
		n.Name = w.Host
		if slices.Index(stateOrder, w.State) > slices.Index(stateOrder, n.State) {
			n.State = w.State
		}
		if s.Live() && w.State != schema.WorkerLeft && w.State != schema.WorkerLost {
			n.Cores, n.Busy = n.Cores+w.Capacity.Cores, n.Busy+w.Busy.Cores
			n.GPUs, n.BusyGPUs = n.GPUs+w.Capacity.GPUs, n.BusyGPUs+w.Busy.Devices()
		}
		byName[w.Host] = n
	}
	nodes := slices.AppendSeq([]node{}, maps.Values(byName))
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}
