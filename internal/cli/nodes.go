package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// nodeReport is what one node gives to tasks, and how much of that is free.
type nodeReport struct {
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

type freeGroup struct {
	Nodes     int `json:"nodes"`
	FreeCores int `json:"free_cores"`
}

type nodesReport struct {
	Scheduler string       `json:"scheduler"`
	JobID     string       `json:"job_id"`
	Nodes     []nodeReport `json:"nodes"`
	Groups    []freeGroup  `json:"groups"`
}

func (a *App) nodesCommand() *cobra.Command {
	options := scheduler.Options{Env: a.Env}
	var asJSON, probe bool
	var probeName string
	cmd := &cobra.Command{
		Use:   "nodes [JOB]",
		Short: "List the nodes of this allocation or of a job, with their free cores",
		Long: `Nodes lists what each node gives to tasks: those of the allocation that it runs
in, or the workers of JOB. The last line groups them by free cores: 4[0] 14[10]
is 4 nodes with none free and 14 with 10.`,
		Example: `  salvo nodes
  salvo nodes tasks.txt --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var report nodesReport
			switch {
			case probe:
				return a.printProbe(probeName)
			case len(args) == 1 && options.Name+options.Hosts != "":
				return errors.New("--scheduler and --hosts choose the nodes of an allocation, not of a job")
			case len(args) == 1:
				report, err = a.nodesOfJob(cmd.Context(), args[0])
			default:
				report, err = a.nodesOfAllocation(cmd.Context(), options)
			}
			if err != nil {
				return err
			}
			if report.group(); asJSON {
				return export.WriteJSON(a.Stdout, report)
			}
			return report.write(a.Stdout)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Name, "scheduler", "", "read the allocation of `NAME`, or none for this machine")
	flags.StringVar(&options.Hosts, "hosts", "", "ask the hosts of `LIST` over ssh, such as a:8,b:4")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	flags.BoolVar(&probe, "probe", false, "describe this node to the command that launched it")
	flags.StringVar(&probeName, "node", "", "the name of the probed node")
	flags.Lookup("probe").Hidden, flags.Lookup("node").Hidden = true, true
	return cmd
}

func (a *App) nodesOfJob(ctx context.Context, path string) (nodesReport, error) {
	dir, err := jobdir.Open(path)
	if err != nil {
		return nodesReport{}, err
	}
	run, err := client.Run(ctx, dir)
	if err != nil {
		return nodesReport{}, err
	}
	live := run.State == schema.Running || run.State == schema.Paused
	if !live {
		a.sayf("the job is %s; these were its workers", run.State)
	}
	report := nodesReport{Scheduler: run.Scheduler, JobID: run.JobID, Nodes: []nodeReport{}}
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
		node := newNodeReport(w.Host, string(w.State), w.CPUModel, w.Capacity)
		if live && w.State == schema.WorkerActive {
			node.FreeCores, node.FreeGPUs = w.Capacity.Cores-w.Busy.Cores, w.Capacity.GPUs-w.Busy.GPUs
		}
		report.Nodes = append(report.Nodes, node)
	}
	for _, name := range run.Missing {
		report.Nodes = append(report.Nodes, nodeReport{Name: name, State: "missing"})
	}
	slices.SortStableFunc(report.Nodes, func(a, b nodeReport) int { // n2 before n10
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return report, nil
}

func newNodeReport(name, state, model string, has schema.Resources) nodeReport {
	return nodeReport{
		Name: name, State: state, CPUModel: model, Cores: has.Cores, GPUs: has.GPUs,
		Memory: has.Memory, MemoryPerCore: has.Memory / int64(max(has.Cores, 1)),
	}
}

func (r *nodesReport) group() {
	counts := map[int]int{}
	for _, node := range r.Nodes {
		counts[node.FreeCores]++
	}
	r.Groups = []freeGroup{}
	for _, free := range slices.Sorted(maps.Keys(counts)) {
		r.Groups = append(r.Groups, freeGroup{Nodes: counts[free], FreeCores: free})
	}
}

func (r *nodesReport) write(w io.Writer) error {
	size := func(bytes int64) string {
		if bytes == 0 {
			return "-"
		}
		return units.RoughSize(bytes)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tSTATE\tCORES\tFREE\tMEMORY\tPER CORE\tGPUS\tCPU")
	for _, n := range r.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%s\t%d\t%s\n", terminal.Printable(n.Name), n.State, n.Cores, n.FreeCores,
			size(n.Memory), size(n.MemoryPerCore), n.GPUs, terminal.Printable(cmp.Or(n.CPUModel, "-")))
	}
	groups := make([]string, len(r.Groups))
	for i, group := range r.Groups {
		groups[i] = fmt.Sprintf("%d[%d]", group.Nodes, group.FreeCores)
	}
	fmt.Fprintf(table, "\nnodes[free cores]: %s\n", cmp.Or(strings.Join(groups, " "), "none"))
	return table.Flush()
}
