package cli

import "github.com/spf13/cobra"

func (a *App) jobCommands() []*cobra.Command {
	return nil
}
