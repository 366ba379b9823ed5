//go:build browser

package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestStagesShowWhatHoldsThemUp(t *testing.T) {
	j := newJob(t, "tasks.txt",
		"name=align.a true", "name=align.b "+needs("b"), "name=align.c "+gate("go"),
		"name=call.a depends-on=align.a true", "name=call.b depends-on=align.b true", "name=call.c depends-on=align.c true",
		"#SALVO barrier", "name=merge true")
	run := j.run()
	url, _ := j.web()
	p := open(t, url)

	p.showsOnly("#stages .share", "1 of 3", "1 of 3", "0 of 1")
	p.showsOnly("#stages .holdups > span", "1 failed", "1 running or ready", "1 skipped", "1 waiting for align", "1 behind a barrier")
	p.shows("#failures h2", "1 task, 1 cause · 1 skipped")
	p.shows("#failures li:has([data-status=skipped])", "align.b")
	p.picture("stages")

	p.click("#stages li:nth-child(2) button")
	p.lists("4", "5", "6")
	p.click("#chips button")
	p.openTask(1)
	p.click("#replay-task")
	p.showsOnly("#ask-title", "Run task 1 again?")
	p.click("[name=keep]")
	p.click("#agree")
	p.showsOnly("#toast", "Replaying 1 task. Kept, though now stale: 1 result.")
	p.showsOnly("#rows small", " ×2")
	j.write("go", "")
	run.exits(1)

	report := open(t, j.report())
	report.showsOnly("#stages .share", "2 of 3", "2 of 3", "1 of 1")
	report.showsOnly("#stages .holdups > span", "1 failed", "1 skipped")
	report.fitsAPhone()

	// The merge ran without sample b, so mending that makes it stale.
	j.write("b", "")
	p.showsOnly("#state", "finished")
	p.click("#replay")
	p.showsOnly("#ask-title", "Replay 1 failed task?")
	p.press(kb.Enter)
	p.shows("#toast", "That makes 1 result stale")
	p.shows("#stages h2", "3 of 3 complete")
}
