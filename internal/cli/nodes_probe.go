package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/node/host"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// probePatience bounds the wait for other nodes to describe themselves.
const probePatience = 30 * time.Second

// probe is what a node finds on its own host.
type probe struct {
	Name     string           `json:"name"`
	CPUModel string           `json:"cpu_model"`
	Has      schema.Resources `json:"has"`
}

func (a *App) probeHost(name string) probe {
	here := host.Inspect(a.Env)
	return probe{name, here.CPUModel, schema.Resources{Cores: here.Cores, Memory: here.Memory, GPUs: len(here.GPUs)}}
}

func (a *App) printProbe(name string) error {
	return export.WriteJSON(a.Stdout, a.probeHost(cmp.Or(name, scheduler.NodeName(a.Env))))
}

// nodesOfAllocation gives each node's grant, and asks the node for the rest.
func (a *App) nodesOfAllocation(ctx context.Context, options scheduler.Options) (nodesReport, error) {
	allocation, err := scheduler.Detect(ctx, options)
	if err != nil {
		return nodesReport{}, err
	}
	program, err := os.Executable()
	if err != nil {
		return nodesReport{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	var answers, complaints bytes.Buffer
	launchErr := scheduler.RunAll(ctx, allocation.Launches([]string{program, "nodes", "--probe"}, allocation.Remote()), &answers, &complaints)
	probes := map[string]probe{}
	for line := range bytes.Lines(answers.Bytes()) {
		var p probe
		if json.Unmarshal(line, &p) == nil { // a login may print a greeting too
			probes[p.Name] = p
		}
	}
	report := nodesReport{Scheduler: allocation.Scheduler, JobID: allocation.JobID}
	for _, node := range allocation.Nodes {
		p, answered := probes[node.Name]
		state := "ready"
		if node.Local {
			p = a.probeHost(node.Name)
		} else if !answered {
			state = "unknown"
		}
		row := newNodeReport(node.Name, state, p.CPUModel, schema.Resources{
			Cores: cmp.Or(node.Cores, p.Has.Cores), Memory: cmp.Or(node.Memory, p.Has.Memory), GPUs: max(cmp.Or(node.GPUs, p.Has.GPUs), 0),
		})
		row.FreeCores, row.FreeGPUs = row.Cores, row.GPUs
		report.Nodes = append(report.Nodes, row)
	}
	if launchErr != nil {
		for line := range bytes.Lines(complaints.Bytes()) {
			fmt.Fprintln(a.Stderr, terminal.Printable(string(bytes.TrimSpace(line))))
		}
		a.sayf("%v", launchErr)
	}
	return report, nil
}
