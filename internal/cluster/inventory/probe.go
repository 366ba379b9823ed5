package inventory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/node/host"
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

func probeHost(env []string, name string) probe {
	here := host.Inspect(env)
	return probe{name, here.CPUModel, schema.Resources{Cores: here.Cores, Memory: here.Memory, GPUs: len(here.GPUs)}}
}

// WriteProbe describes this node to the OfAllocation that launched this process.
func WriteProbe(w io.Writer, env []string, name string) error {
	return json.NewEncoder(w).Encode(probeHost(env, cmp.Or(name, scheduler.NodeName(env))))
}

// OfAllocation gives each node's grant, and asks the node for the rest. If some
// node cannot be asked, unreached gets the error and what the launchers printed.
func OfAllocation(ctx context.Context, options scheduler.Options, unreached func(err error, stderr string)) (Report, error) {
	allocation, err := scheduler.Detect(ctx, options)
	if err != nil {
		return Report{}, err
	}
	program, err := os.Executable()
	if err != nil {
		return Report{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	var answers, complaints bytes.Buffer
	launchErr := askNodes(ctx, allocation, []string{program, "nodes", "--probe"}, &answers, &complaints)
	probes := map[string]probe{}
	for line := range bytes.Lines(answers.Bytes()) {
		var p probe
		if json.Unmarshal(line, &p) == nil { // a login may print a greeting too
			probes[p.Name] = p
		}
	}
	report := Report{Scheduler: allocation.Scheduler, JobID: allocation.JobID}
	for _, node := range allocation.Nodes {
		p, answered := probes[node.Name]
		state := "ready"
		if node.Local {
			p = probeHost(options.Env, node.Name)
		} else if !answered {
			state = "unknown"
		}
		row := newNode(node.Name, state, p.CPUModel, schema.Resources{
			Cores: cmp.Or(node.Cores, p.Has.Cores), Memory: cmp.Or(node.Memory, p.Has.Memory), GPUs: max(cmp.Or(node.GPUs, p.Has.GPUs), 0),
		})
		row.FreeCores, row.FreeGPUs = row.Cores, row.GPUs
		report.Nodes = append(report.Nodes, row)
	}
	if launchErr != nil {
		unreached(launchErr, complaints.String())
	}
	report.group()
	return report, nil
}

// askNodes runs a command on each remote node, and collects what they print. pbsdsh sends
// that to the batch job's own file, so under PBS it goes through the current folder,
// which the nodes share.
func askNodes(ctx context.Context, allocation *scheduler.Allocation, argv []string, stdout, stderr io.Writer) error {
	remote := allocation.Remote()
	if len(remote) == 0 || allocation.Scheduler != scheduler.PBSPro && allocation.Scheduler != scheduler.Torque {
		return scheduler.RunAll(ctx, allocation.Launches(argv, remote), stdout, stderr)
	}
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp(here, ".salvo-nodes-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	// The launch's last argument is the node's name.
	argv = append([]string{"/bin/sh", "-c", `for node; do :; done; exec "$@" >"$0/$node"`, folder}, argv...)
	err = scheduler.RunAll(ctx, allocation.Launches(argv, remote), stdout, stderr)
	for _, node := range remote {
		answer, readErr := os.ReadFile(filepath.Join(folder, node.Name))
		_, writeErr := stdout.Write(answer)
		err = errors.Join(err, readErr, writeErr)
	}
	return err
}
