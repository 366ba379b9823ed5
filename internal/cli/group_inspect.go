package cli

import "github.com/spf13/cobra"

func (a *App) inspectCommands() []*cobra.Command {
	return nil
}
