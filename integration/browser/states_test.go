//go:build browser

package browser

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

const rateAndTimeLeft = ".figures div:nth-child(-n+2) dt + dd"

// statusSays checks that salvo status agrees with the page.
func (j *job) statusSays(text string) {
	j.t.Helper()
	if said, _ := io.ReadAll(j.start("status").stdout); !strings.Contains(string(said), text) {
		j.t.Errorf("salvo status lacks %q:\n%s", text, said)
	}
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

func TestThePageTellsWhatIsSo(t *testing.T) {
	tasks := []string{"retries=1 " + needs("input"), needs("other"), gate("first"), "trap '' TERM; " + gate("last")}
	locallyAndRemotely(t, tasks, func(t *testing.T, j *job) {
		run := j.run("--retry-delay", "10m", "--grace", "5m")
		t.Cleanup(func() {
			j.write("last", "")
			_ = run.Process.Signal(syscall.SIGCONT)
		})
		url, _ := j.web()
		p := open(t, url)

		p.showsOnly("#rows .badge", "retrying", "exit 2", "running", "running")
		p.shows("#retrying", "will get another")
		p.showsOnly("#count-running", "2 running")
		if j.remote {
			p.shows("#identity", "job 7 · slurm")
		}
		j.statusSays("(1 retrying)")
		p.picture("retrying")
		p.click("#count-failure")
		p.lists("2")
		p.click("#count-retrying")
		p.lists("1")

		// The focus stays with its task when the one above it ends.
		p.holds(`document.querySelector('[aria-label="Cancel task 4"]').focus() === undefined`)
		j.write("first", "")
		p.showsOnly("#longest button", "Cancel")
		p.holds(`document.activeElement.ariaLabel === "Cancel task 4"`)
		p.showsOnly(rateAndTimeLeft, "–", "–") // one task hangs, and one waits for its retry

		p.doubleClick("#replay", func() { p.shows("#ask", "") })
		for _, bad := range [][2]string{{"0", "Cores: "}, {"3", "only 2 cores"}} {
			p.click("[name=cores]")
			p.press(bad[0] + kb.Enter)
			p.shows("#ask .bad", bad[1])
			p.picture("limits")
			p.press(kb.Backspace)
			p.showsOnly("#ask .bad")
		}
		p.doubleClick("#back", func() { p.showsOnly("#ask") })

		run.signal(syscall.SIGSTOP)
		p.showsOnly("#state", "suspended")
		p.showsOnly("#controls button", "Copy link", "Cancel job")
		p.picture("suspended")
		run.signal(syscall.SIGCONT)
		p.showsOnly("#state", "running")

		p.click("#cancel")
		p.click("#agree")
		p.showsOnly("#state", "stopping")
		p.showsOnly("#ask")
		p.showsOnly("#notices .notice", "Stopping: cancelled. Waiting for 1 task to end.")
		p.showsOnly("#controls button", "Copy link", "End tasks")
		j.statusSays("stopping\nReason    cancelled; waiting for 1 task to end")
		p.picture("stopping")
		j.write("last", "")
		run.exits(3)
	})
}

func TestAPauseHasNoTimeLeftAndADoubleClickPausesOnce(t *testing.T) {
	locallyAndRemotely(t, strings.Split(strings.Repeat("sleep 0.3\n", 1000), "\n"), func(_ *testing.T, j *job) {
		j.run()
		url, _ := j.web()
		p := open(j.t, url)
		p.shows(".figures div:nth-child(2) dt + dd", "m")
		p.doubleClick("#pause", func() { p.showsOnly("#pause", "Unpause") })
		p.showsOnly("#count-running")
		p.showsOnly("#state", "paused")
		p.showsOnly(rateAndTimeLeft, "–", "–")
		p.click("#pause")
		p.shows(".figures div:nth-child(2) dt + dd", "m")
	})
}

func TestABarrierCheckOffersAReplay(t *testing.T) {
	locallyAndRemotely(t, []string{needs("input"), "#SALVO barrier check", "true"}, func(t *testing.T, j *job) {
		j.run().exits(3)
		j.statusSays("and carry on: salvo replay tasks.txt\n")
		url, _ := j.web()
		p := open(t, url)
		p.showsOnly("#notices code", "salvo replay "+j.path("tasks.txt.salvo"))
		p.picture("barrier")
		j.write("input", "")
		p.click("#notices .primary")
		p.click("#agree")
		p.showsOnly("#count-success", "2 success")
	})
}
