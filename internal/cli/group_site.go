package cli

import "github.com/spf13/cobra"

func (a *App) siteCommands() []*cobra.Command {
	return []*cobra.Command{a.submitCommand(), a.roundCommand(), a.nodesCommand(), a.nitroCommand()}
}
