//go:build browser

package browser

import "testing"

func TestThePageFollowsTasksThatRunAndWait(t *testing.T) {
	tasks := []string{
		"name=fit retries=1 echo \"<b>attempt $SALVO_ATTEMPT\"; " + gate("more") + "; seq 300; echo warned >&2; " + gate("end.$SALVO_ATTEMPT") + "; test $SALVO_ATTEMPT = 2",
		"name=plot depends-on=fit true",
		"#SALVO barrier", "name=merge true",
	}
	locallyAndRemotely(t, tasks, func(t *testing.T, j *job) {
		run := j.run("--retry-delay", "0")
		url, _ := j.web()
		p := open(t, url)

		p.showsOnly("#rows .badge", "running", "waiting", "waiting")
		p.shows("#rows .doing", "% CPU")
		p.shows("#rows .doing", "waits for fit (task 1)")
		p.shows("#waiting li", "for the tasks before a barrier")
		p.picture("waiting")
		p.click("#count-pending")
		p.lists("2", "3")
		p.search("merge")
		p.lists("3")
		p.openTask(3)
		p.showsOnly("#detail .doing", "Waits for the tasks before a barrier.")
		p.click("#detail [autofocus]")

		p = open(t, url)
		p.click("#count-running")
		p.lists("1")
		p.openTask(1)
		p.shows("#stdout", "<b>attempt 1")
		p.shows("#detail .facts", "Memory now")
		j.write("more", "")
		p.shows("#stdout", "299\n300")
		p.shows("#stderr", "warned")
		p.holds(`(pre => pre.scrollTop > 0 && pre.scrollHeight - pre.scrollTop - pre.clientHeight < 5)(document.getElementById("stdout"))`)
		p.picture("following")

		j.write("end.1", "")
		p.showsOnly("#detail [aria-pressed]", "Attempt 1: exit 1", "Attempt 2: running")
		p.shows("#stdout", "<b>attempt 2")
		j.write("end.2", "")
		run.exits(0)
		p.showsOnly("#detail .toolbar .badge", "success")
		p.shows("#detail .stream", "download")
	})
}
