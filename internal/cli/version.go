package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"salvo/internal/version"
	"salvo/internal/view/export"
)

func (a *App) versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version of this program",
		Example:           "  salvo version\n  salvo version --json | jq -r .commit",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			facts := version.Current()
			if asJSON {
				return export.WriteJSON(a.Stdout, facts)
			}
			_, err := fmt.Fprintln(a.Stdout, "salvo", facts)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the version, the commit and the platform as one JSON object")
	return cmd
}
