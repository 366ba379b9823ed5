package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/schema"
)

// filterFlags are the flags by which commands select tasks.
type filterFlags struct {
	flags                                *pflag.FlagSet
	ids, statuses, labels, hosts, causes []string
	failed                               bool
	name                                 string
}

func (f *filterFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringArrayVar(&f.ids, "id", nil, "only tasks with these `IDS`, such as 3,10-20")
	flags.StringArrayVar(&f.statuses, "status", nil, "only tasks with one of these `STATUSES`, such as failure,timeout")
	flags.BoolVar(&f.failed, "failed", false, "only tasks with a final status other than success")
	flags.StringArrayVar(&f.labels, "label", nil, "only tasks with one of these `LABELS`")
	flags.StringVar(&f.name, "name", "", "only tasks whose name matches `GLOB`")
	flags.StringArrayVar(&f.hosts, "host", nil, "only tasks that ran on one of these `HOSTS`")
	flags.StringArrayVar(&f.causes, "cause", nil, "only the failure groups with these `KEYS`, which status shows")
}

// complete offers the values of the filters of cmd to a shell.
func (f *filterFlags) complete(cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(query.StatusNames(), cobra.ShellCompDirectiveNoFileComp))
	for _, flag := range []string{"id", "label", "name", "host", "cause"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.NoFileCompletions)
	}
}

func (f *filterFlags) filter() (schema.Filter, error) {
	filter := schema.Filter{
		Failed: f.failed, Name: f.name, Labels: commaList(f.labels), Hosts: commaList(f.hosts), Causes: commaList(f.causes),
	}
	var err error
	if filter.IDs, err = query.ParseIDs(strings.Join(f.ids, ",")); err != nil {
		return schema.Filter{}, fmt.Errorf("--id: %w", err)
	}
	if filter.Statuses, err = query.ParseStatuses(strings.Join(f.statuses, ",")); err != nil {
		return schema.Filter{}, fmt.Errorf("--status: %w", err)
	}
	if err := query.CheckGlob(f.name); err != nil {
		return schema.Filter{}, fmt.Errorf("--name: %w", err)
	}
	// An unset variable in `cancel --id "$ids"` must not select every task.
	for _, given := range []struct {
		flag string
		size int
	}{
		{"id", len(filter.IDs)}, {"status", len(filter.Statuses)}, {"label", len(filter.Labels)},
		{"name", len(filter.Name)}, {"host", len(filter.Hosts)}, {"cause", len(filter.Causes)},
	} {
		if given.size == 0 && f.flags.Changed(given.flag) {
			return schema.Filter{}, fmt.Errorf("--%s is empty; leave it out to select every task", given.flag)
		}
	}
	return filter, nil
}

// commaList returns the items of a flag that may be repeated or hold a list.
func commaList(values []string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// matchingIDs returns the tasks whose last row matches filter, less removed ones.
func matchingIDs(ctx context.Context, files tally.Files, scope tally.Scope, filter schema.Filter) (*roaring.Bitmap, error) {
	return query.New(files).IDs(ctx, scope, filter)
}
