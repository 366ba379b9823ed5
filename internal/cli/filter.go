package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/live"
	"salvo/internal/store/query"
	"salvo/schema"
)

// filterFlags are the flags by which commands select tasks.
type filterFlags struct {
	lists  map[string]*[]string // by the flag's name
	failed bool
	states bool // --status also takes running and waiting
}

func (f *filterFlags) register(flags *pflag.FlagSet) {
	f.lists = map[string]*[]string{}
	list := func(name, usage string) { f.lists[name] = flags.StringArray(name, nil, usage) }
	list("id", "only tasks with these `IDS`, such as 3,10-20")
	list("status", "only tasks with one of these `STATUSES`, such as failure,timeout")
	flags.BoolVar(&f.failed, "failed", false, "only tasks with a final status other than success")
	list("label", "only tasks with one of these `LABELS`")
	list("name", "only tasks whose name matches one of these `GLOBS`")
	list("host", "only tasks that run or ran on one of these `HOSTS`")
	list("cause", "only the failure groups with these `KEYS`, which status shows")
}

// complete offers the values of the filters of cmd to a shell.
func (f *filterFlags) complete(cmd *cobra.Command) {
	statuses := query.StatusNames()
	if f.states {
		statuses = append(statuses, string(schema.TaskRunning), string(schema.TaskWaiting))
	}
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))
	for _, flag := range []string{"id", "label", "name", "host", "cause"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.NoFileCompletions)
	}
}

func (f *filterFlags) filter() (schema.Filter, error) {
	given := map[string][]string{}
	for name, values := range f.lists {
		given[name] = *values
	}
	parse := query.ParseFilter
	if f.states {
		parse = live.ParseFilter
	}
	filter, err := parse(given)
	if err != nil {
		return filter, fmt.Errorf("--%w", err)
	}
	filter.Failed = f.failed
	return filter, nil
}
