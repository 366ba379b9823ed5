package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/units"
	"salvo/internal/view/terminal"
)

// helpWidth is the columns of help that does not go to a terminal.
const helpWidth = 100

// commandGroup is a heading of the help, with its commands in
// the order that users meet them.
type commandGroup struct {
	title string
	names []string
}

var commandGroups = []commandGroup{
	{"Run a job", []string{"run", "check", "resume", "replay"}},
	{"See how it goes", []string{"status", "tasks", "output", "wait", "web", "report"}},
	{"Steer it", []string{"add", "close", "pause", "unpause", "cancel"}},
	{"Use a cluster", []string{"submit", "worker", "nodes", "nitro", "snakemake"}},
	{"About salvo", []string{"help", "version", "completion"}},
}

// commands returns the group's commands among those of root.
func (g commandGroup) commands(root *cobra.Command) (found []*cobra.Command) {
	all := root.Commands()
	for _, name := range g.names {
		if i := slices.IndexFunc(all, func(cmd *cobra.Command) bool { return cmd.Name() == name }); i >= 0 {
			found = append(found, all[i])
		}
	}
	return found
}

func (a *App) helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Show the flags and examples of a command",
		Example: "  salvo help run",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			for _, other := range cmd.Root().Commands() {
				if len(args) == 0 && other.IsAvailableCommand() {
					names = append(names, cobra.CompletionWithDesc(other.Name(), other.Short))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			return topic.Help()
		},
	}
}

// usage writes what follows a command's description in its help.
func (a *App) usage(cmd *cobra.Command) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage:\n  %s\n\nExamples:\n%s\n", synopsis(cmd), cmd.Example)
	if cmd.HasParent() {
		if flags := ownFlags(cmd); flags.HasFlags() {
			width := cmp.Or(terminal.StyleOf(a.Stdout, a.Env).Width, helpWidth)
			fmt.Fprintf(&text, "\nFlags:\n%s", flags.FlagUsagesWrapped(width))
		}
	} else {
		for _, group := range commandGroups {
			fmt.Fprintf(&text, "\n%s:\n", group.title)
			for _, member := range group.commands(cmd) {
				fmt.Fprintf(&text, "  %-11s %s\n", member.Name(), member.Short)
			}
		}
		text.WriteString("\nsalvo COMMAND --help shows the flags of a command.\n")
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), text.String())
	return err
}

// explainFlagError names the flag that a mistyped one is nearest to, or else the help.
func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, is := errors.AsType[*pflag.NotExistError](err); is {
		var names []string
		ownFlags(cmd).VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if nearest := units.Nearest(unknown.GetSpecifiedName(), names); nearest != "" {
			return fmt.Errorf("%w: did you mean --%s?", err, nearest)
		}
	}
	return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
}

func synopsis(cmd *cobra.Command) string {
	if !cmd.HasParent() {
		return "salvo COMMAND [ARGUMENT...]"
	}
	line := "salvo " + cmd.Use
	if !ownFlags(cmd).HasFlags() {
		return line
	}
	// What follows "--" is the template's, flags included.
	if before, after, found := strings.Cut(line, " [-- "); found {
		return before + " [FLAG...] [-- " + after
	}
	return line + " [FLAG...]"
}

// ownFlags returns copies of the flags that the help of cmd lists.
func ownFlags(cmd *cobra.Command) *pflag.FlagSet {
	shown := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	shown.SortFlags = cmd.Flags().SortFlags
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "help" {
			return
		}
		plain := *flag
		if flag.Value.Type() == "bool" {
			plain.Value = boolWithoutValue{flag.Value}
		}
		shown.AddFlag(&plain)
	})
	return shown
}

// boolWithoutValue hides a value's IsBoolFlag method, for which pflag would list
// the flag as --json[=true|false].
type boolWithoutValue struct{ pflag.Value }
