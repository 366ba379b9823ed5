//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestMarkupInTasksStaysText(t *testing.T) {
	const (
		markup  = `</script><img src=x onerror=alert(1)><script>alert(2)</script>"><!--{{data}}&amp;`
		name    = `<marquee>name`
		file    = `<img src=x onerror=alert(3)>.txt`
		command = `printf '%s\033[2J\342\200\256\377' '` + markup + `'; echo '` + markup + `' >&2; exit 1`
	)
	wide := "echo " + strings.Repeat("w", 3000) + " >&2; exit 2"
	j := newJob(t, file, "name='"+name+"' labels='<marquee>label' cmd="+command, wide)
	j.run().exits(1)
	live, _ := j.web()
	for _, url := range []string{live, j.report()} {
		p := open(t, url)
		p.showsOnly("h1", file)
		p.shows("#failures", markup)
		p.shows("#rows", name+" "+command)
		p.openTask(1)
		p.showsOnly("#command", command)
		p.showsOnly("#stdout", markup+`\x1b[2J\u202e`+"\ufffd")
		p.showsOnly("#stderr", markup+"\n")
		p.shows("#detail", "<marquee>label")
		if n := evaluate[int](p, `document.querySelectorAll("img, marquee, script").length`); n != 2 {
			t.Errorf("%s has %d such elements, where it should have only its own two scripts", url, n)
		}
		p.press(kb.Escape)
		p.fitsAPhone()
	}
}

func TestTheReportWorksWithNothingButItself(t *testing.T) {
	j := newJob(t, "tasks.txt", "true", needs("input"), "echo half done; exit 7", needs("input"))
	j.run().exits(1)
	url := j.report()
	p := open(t, url)

	p.showsOnly("#done", "4 of 4 tasks done")
	p.showsOnly("#failures .count", "2", "1")
	p.shows("#failures", "salvo replay "+j.path("tasks.txt.salvo")+" --cause ")
	for _, picture := range []string{"#progress .area", "#throughput rect.held", "#durations rect.held", "#nodes .node"} {
		p.shows(picture, "")
	}
	p.showsOnly("#controls button")
	p.lists("2", "3", "4")
	p.click("#failures li:first-child .buttons button")
	p.lists("2", "4")
	p.click("#chips button")
	p.search("half")
	p.lists("3")
	p.openTask(3)
	p.showsOnly("#stdout", "half done\n")
	if got := p.requested(); !slices.Equal(got, []string{url}) {
		t.Errorf("the report asked for %q", got)
	}
}

func TestOnlyThePageItselfIsAnswered(t *testing.T) {
	j := newJob(t, "tasks.txt", gate("go"))
	j.run()
	url, _ := j.web()
	base, token, _ := strings.Cut(url, "?")
	own := open(t, url)
	own.showsOnly("#state", "running")

	p := open(t, base)
	p.shows("body", "The token is missing or wrong")

	// Even a site that has learnt the token can neither read nor steer the job.
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><a href=%q>link</a>
			<form method=post action=%q enctype=text/plain><input name='{"verb":"pause","cores":"' value='"}'><button>Send</button></form>`,
			url, base+"api/steer?"+token)
	}))
	defer site.Close()
	p.do(chromedp.Navigate(site.URL))
	if evaluate[bool](p, `fetch(%q).then(() => true, () => false)`, base+"api/status?"+token) {
		t.Error("another origin read the status")
	}
	p.click("button")
	p.shows("body", "answers only its own page")

	p.do(chromedp.Navigate(site.URL))
	p.click("a")
	p.showsOnly("#state", "running")
}
