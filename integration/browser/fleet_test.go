//go:build browser

package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

// No test has a thousand nodes, so this one writes the log that they would leave.
func TestAThousandNodesAreOneStopForTheKeyboard(t *testing.T) {
	j := newJob(t, "tasks.txt")
	dir, err := jobdir.Create(j.path("tasks.txt.salvo"))
	if err != nil {
		t.Fatal(err)
	}
	log := logtest.At(t, dir.Files().Log, dir.Files().Pack)
	for id := uint64(1); id <= 1020; id++ {
		r := logtest.Row(id, schema.Success)
		if r.Host = fmt.Sprint("n", id); id > 1000 {
			r = logtest.Failure(id, "no space\n")
			r.Host = "n10"
		}
		log.Put(r, "", "")
	}
	log.Append()
	if err := dir.SaveRun(schema.Run{State: schema.Finished}); err != nil {
		t.Fatal(err)
	}
	url, _ := j.web()
	p := open(t, url)

	p.shows("#nodes-note", "1,000 nodes")
	p.showsOnly("#nodes .scale button", "n10")
	if n := len(p.texts(".squares button")); n != 1000 {
		t.Errorf("%d squares", n)
	}
	p.click(`#failures [aria-label^="Replay"]`)
	p.press(kb.Escape)
	p.press(kb.Tab + kb.ArrowRight + kb.ArrowRight)
	p.shows("#tip", "n3\n")
	p.press(kb.Enter)
	p.lists("3")
	p.showsOnly(`.squares [tabindex="0"]`, "")
	p.fitsAPhone()
}
