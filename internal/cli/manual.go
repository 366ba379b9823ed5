package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spf13/pflag"

	"salvo/internal/version"
)

func (a *App) manualCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "manual",
		Short:   "Print the man page",
		Example: "  salvo manual | man -l -",
		Hidden:  true,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(a.Stdout, manual(cmd.Root(), version.Current()))
			return err
		},
	}
}

// manual returns salvo(1) in roff.
func manual(root *cobra.Command, build version.Build) string {
	var page manPage
	date, _, _ := strings.Cut(build.Time, "T")
	if date == "" {
		date = time.Now().Format(time.DateOnly)
	}
	fmt.Fprintf(&page, ".TH SALVO 1 %s \"salvo %s\"\n.nh\n.ad l\n", date, build.Version)
	page.add(".SH NAME", "salvo - "+strings.ToLower(root.Short))
	page.add(".SH SYNOPSIS", synopsis(root))
	page.add(".SH DESCRIPTION", root.Long)
	page.example(root)
	for _, group := range commandGroups {
		page.add(".SH", strings.ToUpper(group.title))
		for _, cmd := range group.commands(root) {
			page.command(cmd)
		}
	}
	page.WriteString(".SH EXIT STATUS\n")
	for code, meaning := range []string{
		exitSuccess: "Every task succeeded.",
		exitFailed:  "The job finished, and some task did not succeed.",
		exitUsage:   "Wrong usage, or the job could not start.",
		exitStopped: "The job stopped with tasks left: run it again.",
	} {
		page.add(fmt.Sprintf(".TP\n.B %d", code), meaning)
	}
	page.add(".SH SEE ALSO", `The task file, sweeps, logs, schedulers and variables are described in the
manual: the folder docs of a release, or share/doc/salvo of an installation.`)
	return page.String()
}

type manPage struct{ strings.Builder }

// roffText keeps text from being read as roff, and what users may paste from
// being typeset as dashes and curly quotes. An empty line starts a paragraph.
var roffText = strings.NewReplacer(
	`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`,
	"\n\n.", "\n.PP\n\\&.", "\n\n", "\n.PP\n", "\n.", "\n\\&.",
)

// add writes a request, and below it texts, each from a new line.
func (p *manPage) add(request string, texts ...string) {
	p.WriteString(request + roffText.Replace("\n"+strings.Join(texts, "\n")) + "\n")
}

func (p *manPage) command(cmd *cobra.Command) {
	p.add(".SS", synopsis(cmd), cmp.Or(cmd.Long, cmd.Short+"."))
	p.example(cmd)
	ownFlags(cmd).VisitAll(func(flag *pflag.Flag) {
		// Alone in a set, a flag's help is its names, a gap, and its text.
		alone := pflag.NewFlagSet("", pflag.ContinueOnError)
		alone.AddFlag(flag)
		names, text, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "   ")
		p.add(".TP\n.B", names, text)
	})
}

func (p *manPage) example(cmd *cobra.Command) {
	p.add(".PP\n.nf", cmd.Example)
	p.WriteString(".fi\n")
}
