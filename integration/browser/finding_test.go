//go:build browser

package browser

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestFindingATaskAndPassingItOn(t *testing.T) {
	const noIndex = `test -e mended && exit; printf '\033[31merror: no index\n%s\n' "$(seq -f 'Elapsed time: %g s' 40)" >&2; `
	tasks := []string{
		"name=fit.30 " + noIndex + `printf '\033[0m\n' >&2; exit 77`,
		"name=fit.3 " + noIndex + "exit 77",
		`for i in $(seq 9000); do printf '\r\033[1m%d of 9000\033[0m' $i; test $i = 4000 && printf '\r\033[Kdiverged\n'; done; echo`,
		"kill -SEGV $$",
		`retries=1 cmd=test $SALVO_ATTEMPT = 2 || { printf 'quo%sa\n' t; exit 1; }`,
	}
	for range 50 {
		tasks = append(tasks, "true")
	}
	locallyAndRemotely(t, tasks, func(t *testing.T, j *job) {
		j.run("--retry-delay", "0").exits(1)
		url, _ := j.web()
		p := open(t, url)

		p.showsOnly("#failures .count", "2", "1")
		p.showsOnly("#failures li:first-child .cause p:first-child code", "error: no index")
		p.click("#page-next")
		p.shows("#range", "26–50")
		p.holds(`Math.abs(document.querySelector("#tasks").getBoundingClientRect().top) < 50 && document.activeElement.id === "page-next"`)
		p.do(chromedp.Reload())
		p.shows("#range", "26–50")

		// While a search of the output does not answer, the exact match is on show.
		p.holds(`!!(window.fetch = (ask => (url, options) => url.includes("search=") ? new Promise(() => {}) : ask(url, options))(window.fetch))`)
		for _, search := range [][]string{{"#4", "4"}, {"fit.3", "2"}} {
			p.search(search[0])
			p.lists(search[1])
			p.shows("#rows .empty", "Searching")
		}
		p.do(chromedp.Reload())
		p.lists("2", "1") // so the page has started, and takes keys
		p.search("no such text")
		p.showsOnly("#rows .empty", "No task to show.")

		for _, search := range [][]string{{"fit.3", "2", "1"}, {"sigsegv", "4"}, {"exit 77", "1", "2"}, {"quota", "5"}, {"3", "3", "1", "2"}} {
			p.search(search[0])
			p.lists(search[1:]...)
		}
		p.doubleClick(`[aria-label="Open task 3"]`, func() { p.showsOnly("#detail-title", "Task 3") })
		p.showsOnly("#stdout", "diverged\n9000 of 9000\n")
		p.picture("detail")
		p.do(chromedp.Reload())
		p.showsOnly("#detail-title", "Task 3")
		p.showsOnly("#replay-task", "Run again")
		link := evaluate[string](p, "location.href")
		for _, step := range []struct {
			move   string
			titles []string
		}{{"back", nil}, {"forward", []string{"Task 3"}}} {
			p.holds("history." + step.move + "() === undefined")
			p.showsOnly("#detail-title", step.titles...)
		}
		p.press(kb.Escape)
		p.holds(`location.hash === "#search=3" && document.querySelector("#search").value === "3"`)

		guest := open(t, link)
		guest.showsOnly("#detail-title", "Task 3")
		guest.lists("3", "1", "2")
		guest.showsOnly("#controls button, #replay-task", "Copy link")
		if code := evaluate[int](guest, `fetch("api/steer" + location.search, {method: "POST", body: '{"verb":"pause"}'}).then(r => r.status)`); code != 403 {
			t.Errorf("steering by the link gave %d", code)
		}

		guest.do(chromedp.Navigate(j.report() + "#search=fit.3"))
		guest.lists("2", "1")
		guest.picture("report")
		j.write("mended", "")
		paste := exec.Command("bash", "-c", guest.texts("#failures .command code")[0])
		paste.Dir, paste.Env = t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(salvo)+":"+os.Getenv("PATH"))
		said, _ := paste.CombinedOutput() // another task is still failed
		if !strings.Contains(string(said), "54 of 55 tasks succeeded") {
			t.Errorf("pasted in another folder, the report's command said: %s", said)
		}
	})
}

// Tasks of 10 s end in bursts of 8, and the last burst comes just after a step of the chart has begun.
func TestTheNewestBarIsNoHigherThanTheOthers(t *testing.T) {
	locallyAndRemotely(t, nil, func(t *testing.T, j *job) {
		dir, err := jobdir.Create(j.path("tasks.txt.salvo"))
		if err != nil {
			t.Fatal(err)
		}
		log := logtest.At(t, dir.Files().Log, dir.Files().Pack)
		for id := range 8 * 16 {
			r := logtest.Row(uint64(id+1), schema.Success)
			r.Elapsed = 10 * time.Second
			r.Start = r.Start.Add(time.Duration(id/8)*r.Elapsed + time.Millisecond)
			log.Put(r, "", "")
		}
		log.Append()
		url, _ := j.web()
		p := open(t, url)
		p.shows("#throughput rect.held", "")
		p.picture("bursts")
		heights := evaluate[[]float64](p, `[...document.querySelectorAll("#throughput rect.held")].map(bar => bar.height.baseVal.value)`)
		if heights[0] != heights[len(heights)-1] {
			t.Errorf("the bars are %v high", heights)
		}
	})
}
