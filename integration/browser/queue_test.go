//go:build browser

package browser

import (
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// runBatchJob runs the script that the stand-in for sbatch has taken, as that batch job.
func (j *job) runBatchJob() {
	j.t.Helper()
	script := exec.CommandContext(j.t.Context(), "bash", j.path("queued"))
	script.Env = j.environment("run")
	_ = script.Run() // the page tells how it went
	if err := os.Remove(j.path("queued")); err != nil {
		j.t.Fatal(err)
	}
}

func TestASubmittedJobIsReplayedAndResumedThroughTheQueue(t *testing.T) {
	j := newJob(t, "tasks.txt", needs("input"), "true")
	j.goRemote(map[string]string{
		"sbatch": `for script; do :; done; [ "$1" = --version ] || cp "$script" ` + j.path("queued") + "; echo 7",
		"squeue": `case "$*" in *--user*) [ ! -e ` + j.path("queued") + ` ] || echo 7 PD Priority;; *) echo 7 2:00:00; esac`,
	})
	j.start("submit", "--site=none", "--cores-per-node=2", "--time=1h", "--first=1").exits(0)
	j.runBatchJob()
	url, _ := j.web()
	p := open(t, url)
	p.showsOnly("#notices code", "salvo submit "+j.path("tasks.txt.salvo")+" --resume")

	p.click("#replay")
	p.showsOnly("#agree", "Submit")
	p.click("[name=cores]")
	p.press("3" + kb.Enter)
	p.shows("#ask .bad", "3 cores, and --cores-per-node is 2")
	p.press(kb.Backspace + kb.Enter)
	p.shows("#toast", "Replaying 1 task in batch job 7.")
	p.showsOnly("#state", "queued")
	j.write("input", "")
	j.runBatchJob()
	p.showsOnly("#count-success", "1 success")
	p.shows("#campaign", "batch job")
}
