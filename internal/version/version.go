// Package version tells which build of Salvo this program is.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// Build is what the Go toolchain recorded in the binary.
type Build struct {
	Version  string `json:"version"`  // a tag, one derived from the commit, or "devel" without either
	Commit   string `json:"commit"`   // empty when built outside a checkout
	Time     string `json:"time"`     // of the commit, RFC 3339
	Modified bool   `json:"modified"` // the checkout differed from the commit
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Current describes the running program.
func Current() Build { return read(debug.ReadBuildInfo()) }

func read(info *debug.BuildInfo, known bool) Build {
	facts := Build{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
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

func (b Build) String() string { return fmt.Sprintf("%s (%s, %s)", b.Version, b.Go, b.Platform) }
