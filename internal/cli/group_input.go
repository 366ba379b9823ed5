package cli

import "github.com/spf13/cobra"

func (a *App) inputCommands() []*cobra.Command {
	return []*cobra.Command{a.checkCommand()}
}
