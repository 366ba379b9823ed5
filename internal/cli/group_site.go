package cli

import "github.com/spf13/cobra"

func (a *App) siteCommands() []*cobra.Command {
	return nil
}
