package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"salvo/internal/cluster/submit"
	"salvo/internal/version"
	"salvo/internal/view/export"
	"salvo/worker"
)

// The exit codes of every command.
const (
	exitSuccess = 0
	exitFailed  = 1 // the job finished and some task did not succeed
	exitUsage   = 2 // wrong usage, or the job could not start
	exitStopped = 3 // stopped with tasks left
)

// exitCode as a command's error ends the program with that code and no
// message. Any other error is printed and gives exitUsage.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// App is the program's view of its surroundings.
type App struct {
	Stdin  *os.File
	Stdout io.Writer
	Stderr io.Writer
	Env    []string
	// Executor, if set, runs the tasks of a worker in place of processes.
	Executor worker.Executor

	args []string // of the command at hand

	// These are nil until useOutlets.
	stdout, stderr *outlet
	hurry          func() // ends the wait for their readers
	stalled        bool   // a job's files did not answer, so they must be left alone
	signalled      bool   // a job stopped for a signal

	inRound bool // the job runs under submit.RunRound, which sees to its worker jobs
	pool    *submit.Pool
}

// New returns an App on this process's own streams and environment.
func New() *App {
	return &App{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Env: os.Environ()}
}

// Main runs one command and returns its exit code.
func (a *App) Main(args []string) int {
	defer func() {
		a.stdout.drain()
		a.stderr.drain()
	}()
	root := a.rootCommand()
	root.SetArgs(args)
	a.args = args
	err := root.ExecuteContext(context.Background())
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return exitSuccess
	}
	a.sayf("%v", err)
	return exitUsage
}

// Commands returns the tree of commands, for the program that writes the man pages.
func Commands() *cobra.Command { return new(App).rootCommand() }

func (a *App) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "salvo",
		Short: "Run many short commands inside one batch job",
		Long: `Salvo runs many short commands inside one batch job, on every core of its nodes,
or of this machine. A task file holds one command a line. After any kind of stop,
the same command carries on.

A JOB is a job directory, or the task file beside one. A TIME is 90 (seconds),
1.5h, 2h30m, HH:MM:SS or D-HH:MM:SS. A SIZE has a unit, as 512M or 4G do.`,
		Version: version.Current().String(),
		Example: `  salvo run tasks.txt
  find . -name '*.fa' | salvo run -- gzip {}
  salvo replay tasks.txt --maxtime 2h`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(explainFlagError)
	root.Flags().Bool("version", false, "print the version") // declared here, or cobra would also take -v
	root.SetVersionTemplate("salvo {{.Version}}\n")
	root.SetUsageFunc(a.usage)
	help := a.helpCommand()
	root.SetHelpCommand(help)
	root.AddCommand(
		a.runCommand(), a.resumeCommand(), a.replayCommand(), a.addCommand(), a.closeCommand(), a.workerCommand(),
		a.pauseCommand(), a.unpauseCommand(), a.cancelCommand(), a.checkCommand(),
		a.statusCommand(), a.tasksCommand(), a.outputCommand(), a.waitCommand(), a.webCommand(), a.reportCommand(),
		a.submitCommand(), a.roundCommand(), a.nodesCommand(), a.nitroCommand(), a.snakemakeCommand(), a.callsCommand(),
		help, a.versionCommand(), a.completionCommand(),
	)
	for _, cmd := range root.Commands() {
		completeFlagValues(cmd)
	}
	return root
}

// sayf prints one message for the user. Text that it quotes cannot steer a terminal.
func (a *App) sayf(format string, args ...any) {
	text := export.TerminalText(fmt.Sprintf(format, args...))
	a.stderr.write(func() { _, _ = fmt.Fprintln(a.Stderr, "salvo:", text) })
}
