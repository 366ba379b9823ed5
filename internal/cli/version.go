package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"salvo/internal/view/export"
)

// buildFacts is what the Go toolchain recorded in the binary.
type buildFacts struct {
	Version  string `json:"version"`  // a tag, one derived from the commit, or "devel" without either
	Commit   string `json:"commit"`   // empty when built outside a checkout
	Time     string `json:"time"`     // of the commit, RFC 3339
	Modified bool   `json:"modified"` // the checkout differed from the commit
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func readBuild(info *debug.BuildInfo, known bool) buildFacts {
	facts := buildFacts{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if !known {
		return facts
	}
	if strings.HasPrefix(info.Main.Version, "v") {
		facts.Version = info.Main.Version
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			facts.Commit = setting.Value
		case "vcs.time":
			facts.Time = setting.Value
		case "vcs.modified":
			facts.Modified = setting.Value == "true"
		}
	}
	return facts
}

func (b buildFacts) String() string { return fmt.Sprintf("%s (%s, %s)", b.Version, b.Go, b.Platform) }

func (a *App) versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version of this program",
		Example:           "  salvo version\n  salvo version --json | jq -r .commit",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			facts := readBuild(debug.ReadBuildInfo())
			if asJSON {
				return export.WriteJSON(a.Stdout, facts)
			}
			_, err := fmt.Fprintln(a.Stdout, "salvo", facts)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the version, the commit and the platform as one JSON object")
	return cmd
}
