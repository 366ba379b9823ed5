package cli

import "github.com/spf13/cobra"

func (a *App) jobCommands() []*cobra.Command {
	return []*cobra.Command{
		a.runCommand(), a.resumeCommand(), a.replayCommand(), a.addCommand(), a.closeCommand(), a.workerCommand(),
		a.pauseCommand(), a.unpauseCommand(), a.cancelCommand(),
	}
}
