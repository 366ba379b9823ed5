package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"strings"
)

//go:embed assets
var assets embed.FS

var (
	styles = []string{"base.css", "cards.css", "tasks.css"}
	// The scripts of a page are joined, and so share one scope.
	viewScripts   = []string{"dom.js", "clicks.js", "format.js", "address.js", "charts.js", "summary.js", "stages.js", "waiting.js", "nodes.js", "tasks.js", "detail.js", "page.js"}
	liveScripts   = []string{"steer.js", "live.js"}
	reportScripts = []string{"report.js"}
)

// page is a document that holds its own style and script.
type page struct {
	style, script string
	connect       string // where its script may fetch from, as a CSP source
}

func livePage() page {
	return page{join(styles), join(viewScripts) + join(liveScripts), "'self'"}
}

func reportPage() page {
	return page{join(styles), join(viewScripts) + join(reportScripts), "'none'"}
}

// policy lets the page run its own script and style, load nothing, and turn no
// text into markup.
func (p page) policy() string {
	return "default-src 'none'; script-src " + hashSource(p.script) + "; style-src " + hashSource(p.style) +
		"; connect-src " + p.connect + "; img-src data:; base-uri 'none'; form-action 'none'" +
		"; require-trusted-types-for 'script'; trusted-types 'none'"
}

// html returns the document. data is JSON with "<" escaped, as json.Marshal gives it.
func (p page) html(data []byte) string {
	return strings.NewReplacer(
		"{{policy}}", p.policy(), "{{style}}", p.style, "{{script}}", p.script, "{{data}}", string(data),
	).Replace(join([]string{"page.html"}))
}

func join(names []string) string {
	var text strings.Builder
	for _, name := range names {
		data, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err) // the names and the files are both fixed at build time
		}
		text.Write(data)
	}
	return text.String()
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
