package cli

import "github.com/spf13/cobra"

func (a *App) browserCommands() []*cobra.Command {
	return nil
}
