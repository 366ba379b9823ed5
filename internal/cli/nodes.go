package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/cluster/inventory"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
)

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
			var report inventory.Report
			switch {
			case probe:
				return inventory.WriteProbe(a.Stdout, a.Env, probeName)
			case len(args) == 1 && options.Name+options.Hosts != "":
				return errors.New("--scheduler and --hosts choose the nodes of an allocation, not of a job")
			case len(args) == 1:
				report, err = a.nodesOfJob(cmd.Context(), args[0])
			default:
				report, err = inventory.OfAllocation(cmd.Context(), options, a.sayUnreached)
			}
			if err != nil {
				return err
			}
			if asJSON {
				return export.WriteJSON(a.Stdout, report)
			}
			return writeNodes(a.Stdout, report)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Name, "scheduler", "", "read the allocation of `NAME`, or none for this machine")
	flags.Var(listValue(&options.Hosts), "hosts", "ask the hosts of `LIST` over ssh, such as a:8,b:4")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	flags.BoolVar(&probe, "probe", false, "describe this node to the command that launched it")
	flags.StringVar(&probeName, "node", "", "the name of the probed node")
	flags.Lookup("probe").Hidden, flags.Lookup("node").Hidden = true, true
	return cmd
}

func (a *App) nodesOfJob(ctx context.Context, path string) (inventory.Report, error) {
	dir, err := client.OpenNow(path)
	if err != nil {
		return inventory.Report{}, err
	}
	run, err := client.Run(ctx, dir)
	if err != nil {
		return inventory.Report{}, err
	}
	if !run.State.Live() {
		a.sayf("the job is %s; these were its workers", run.State)
	}
	return inventory.OfJob(run), nil
}

func (a *App) sayUnreached(err error, stderr string) {
	for line := range strings.Lines(stderr) {
		fmt.Fprintln(a.Stderr, terminal.Printable(strings.TrimSpace(line)))
	}
	a.sayf("%v", err)
}

func writeNodes(w io.Writer, r inventory.Report) error {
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
