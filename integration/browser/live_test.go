//go:build browser

package browser

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// needs is a task that fails until the test makes a file of that name.
func needs(name string) string {
	return fmt.Sprintf(`test -e %s && echo mended || { echo "no %[1]s" >&2; exit 2; }`, name)
}

func TestThePageFollowsFiltersAndShowsOutput(t *testing.T) {
	tasks := []string{"echo first; echo aside >&2", needs("input"), "name=big cmd=seq 100000"}
	for i := range 27 {
		tasks = append(tasks, fmt.Sprint("echo filler ", i))
	}
	j := newJob(t, "tasks.txt", append(tasks, gate("go"))...)
	run := j.run()
	url, _ := j.web()
	p := open(t, url)

	p.showsOnly("#state", "running")
	p.showsOnly("#done", "30 of 31 tasks done")
	p.shows("#nodes .node", "1/2")
	p.shows("#longest", gate("go"))
	p.shows("#failures li", "no input")
	for _, chart := range []string{"#progress .area", "#throughput rect.held", "#durations rect.held", "#cores .area"} {
		p.shows(chart, "")
	}

	p.showsOnly("#range", "1–25 of 31")
	p.click("#page-next")
	p.lists("26", "27", "28", "29", "30", "31")
	j.write("go", "")
	run.exits(1)
	p.showsOnly("#state", "finished")
	p.showsOnly("#done", "31 of 31 tasks done")
	p.lists("26", "27", "28", "29", "30", "31")

	p.click("#count-failure")
	p.lists("2")
	p.press(kb.Home) // the list of statuses has the focus
	p.showsOnly("#range", "1–25 of 31")
	p.click("#failures .buttons button:first-child")
	p.lists("2")
	p.click("#chips button")
	p.showsOnly("#range", "1–25 of 31")

	p.search("ASIDE")
	p.lists("1")
	p.press(kb.Tab + kb.Tab + kb.Enter)
	p.showsOnly("#stdout", "first\n")
	p.showsOnly("#stderr", "aside\n")
	p.press(kb.Escape)
	p.showsOnly("#stdout")

	p.search("big") // replaces the last search
	p.lists("3")
	p.openTask(3)
	p.shows("#stdout", "1\n2\n3\n")
	p.shows("#stdout mark", "not shown")
	p.shows("#stdout", "99999\n100000\n")
	const wholeBytes = 588895
	if n := evaluate[int](p, `fetch(document.querySelector("#detail a").href).then(r => r.blob()).then(b => b.size)`); n != wholeBytes {
		t.Errorf("the download has %d bytes", n)
	}

	origin, _, _ := strings.Cut(url, "?")
	if others := slices.DeleteFunc(p.requested(), func(r string) bool { return strings.HasPrefix(r, origin) }); len(others) > 0 {
		t.Errorf("the page asked for %q", others)
	}
}

func TestReplayInsideALiveJob(t *testing.T) {
	j := newJob(t, "tasks.txt", needs("a"), needs("a"), "maxtime=1 "+gate("b"), needs("c"), gate("go"))
	run := j.run()
	url, _ := j.web()
	p := open(t, url)
	p.showsOnly("#done", "4 of 5 tasks done")
	for _, name := range []string{"a", "b", "c"} {
		j.write(name, "")
	}

	p.openTask(1)
	p.click("#replay-task")
	p.click("#agree")
	p.shows("#toast", "Replaying 1 task.")
	p.showsOnly("#rows .badge", "success", "exit 2", "timeout", "exit 2", "running")
	p.openTask(1)
	p.showsOnly("#stdout", "mended\n")
	p.click(`#detail [aria-pressed="false"]`)
	p.showsOnly("#stderr", "no a\n")
	p.press(kb.Escape)

	p.click(`#failures [aria-label^="Replay the tasks with timeout"]`)
	p.showsOnly("#ask-title", "Replay 1 failed task?")
	if limit := evaluate[string](p, `document.querySelector("[name=maxtime]").value`); limit == "" {
		t.Error("no longer time limit is suggested")
	}
	p.click("[name=memory]")
	p.press("4" + kb.Enter)
	p.shows("#ask .bad", "Memory")
	p.press(kb.Backspace + kb.Enter)
	p.showsOnly("#rows .badge", "success", "exit 2", "success", "exit 2", "running")

	p.click("#replay")
	p.click("#agree")
	p.showsOnly("#count-success", "4 success")
	j.write("go", "")
	run.exits(0)
	p.shows("#failures", "Every task succeeded.")
}

func TestReplayOfAFinishedJobRunsOnThisHost(t *testing.T) {
	j := newJob(t, "tasks.txt", "true", "test -e a && "+gate("go"))
	j.run().exits(1)
	url, web := j.web()
	p := open(t, url)
	host, _ := os.Hostname()

	j.write("a", "")
	p.showsOnly("#state", "finished")
	p.click("#replay")
	p.shows("#ask", "runs on this host, "+host)
	p.click("#agree")
	p.showsOnly("#state", "running")
	p.shows("#here", "runs on this host, "+host)
	p.showsOnly("#rows .badge", "success", "running")
	p.shows("#longest", gate("go"))

	// The replay ends with the dashboard, and what it left is not lost.
	if err := web.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	web.exits(0)
	p.shows("#offline", "salvo web does not answer")
	url, _ = j.web()
	p = open(t, url)
	p.showsOnly("#state", "stopped")
	j.write("go", "")
	j.start("resume").exits(0)
	p.showsOnly("#count-success", "2 success")
}

func TestPauseCancelAndStartAgain(t *testing.T) {
	j := newJob(t, "tasks.txt", gate("never"), gate("go"))
	run := j.run()
	url, _ := j.web()
	p := open(t, url)
	p.showsOnly("#count-running", "2 running")

	p.click("#pause")
	p.showsOnly("#state", "paused")
	p.showsOnly("#pause", "Unpause")
	p.click("#pause")
	p.showsOnly("#state", "running")

	p.click("#cancel")
	p.showsOnly("#ask-title", "Cancel the job?")
	p.press(kb.Enter) // goes back
	p.showsOnly("#ask-title")
	p.click(`[aria-label="Cancel task 1"]`)
	p.click("#agree")
	p.showsOnly("#count-cancelled", "1 cancelled")
	p.showsOnly("#state", "running")

	p.click("#cancel")
	p.click("#agree")
	run.exits(3)
	p.showsOnly("#state", "stopped")
	p.shows("#notices", "salvo resume "+j.path("tasks.txt.salvo"))

	run = j.run()
	p.showsOnly("#state", "running")
	j.write("go", "")
	run.exits(1)
	p.showsOnly("#state", "finished")
	p.showsOnly("#rows .badge", "cancelled", "success")
}
