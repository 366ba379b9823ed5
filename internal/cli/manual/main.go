// Command manual writes salvo's man pages into a folder. It is a program of its
// own so that salvo need not link, and start, a Markdown parser.
package main

import (
	"log"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"salvo/internal/cli"
)

const rootSections = `

# EXIT STATUS
0 if every task succeeded. 1 if the job finished and some task did not succeed.
2 for wrong usage, or if the job could not start. 3 if it stopped with tasks left.

# FILES
The task file, sweeps, logs, schedulers and variables are described in the
manual: the folder docs of a release, or share/doc/salvo of an installation.`

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual FOLDER")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(folder string) error {
	root := cli.Commands()
	for _, cmd := range append(root.Commands(), root) {
		adapt(cmd)
	}
	root.Long += rootSections
	return doc.GenManTree(root, &doc.GenManHeader{Source: "salvo"}, folder)
}

// asText keeps cobra from reading help as Markdown.
var asText = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "[", `\[`, "<", `\<`, "`", "\\`")

// adapt rewrites a command's help for its page. cobra shows a flag's default
// where the help names its value, so the default moves into the text.
func adapt(cmd *cobra.Command) {
	cmd.Long, cmd.DisableAutoGenTag = asText.Replace(cmd.Long), true
	cmd.DisableFlagsInUseLine = true
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		if flag.Usage = asText.Replace(usage); flag.Value.Type() != "bool" {
			flag.DefValue = value
		}
	})
}
