package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func (a *App) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print the script that completes commands and flags in a shell",
		Long: `Completion prints a script for the shell to load. Put the line for your shell in
its start-up file. Bash needs the bash-completion package, and zsh needs compinit.`,
		Example: `  source <(salvo completion bash)
  source <(salvo completion zsh)
  salvo completion fish | source`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("completion takes one shell: bash, zsh or fish")
			}
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(a.Stdout, true)
			case "zsh":
				return cmd.Root().GenZshCompletion(a.Stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(a.Stdout, true)
			}
			return fmt.Errorf("there is no completion for %q, only for bash, zsh and fish", args[0])
		},
	}
}

// completeFlagValues offers file names only for the flags that take one. The
// name that a flag's help gives its value says which those are.
func completeFlagValues(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, _ := pflag.UnquoteUsage(flag)
		complete := cobra.NoFileCompletions
		switch {
		case value == "" || slices.Contains([]string{"FILE", "PATH", "CMD"}, value):
			return
		case value == "DIR":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // refused where the command has its own
	})
}
