//go:build clusters

package clusters

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"salvo/integration/harness"
)

// gatedTask marks its start and its end, and between them waits for the file "go".
const gatedTask = `echo "+ $(uname -n)" >>marks; until [ -e go ]; do sleep 0.2; done; echo "- $(uname -n)" >>marks` + "\n"

// gate writes tasks.txt: quick tasks, then gated ones.
func (u *user) gate(quick, gated int) {
	u.write("tasks.txt", strings.Repeat("echo $SALVO_TASK_ID >>quick\n", quick)+strings.Repeat(gatedTask, gated))
}

func (u *user) awaitStarted(tasks int) {
	u.t.Helper()
	u.await(fmt.Sprint(tasks, " gated tasks to start"), func() bool { return strings.Count(u.read("marks"), "+") >= tasks })
}

func (u *user) release() { u.write("go", "") }

// peaks returns, as "map[n1:4 n2:4]", the most gated tasks that ran at once on
// each host by the tasks' own marks.
func (u *user) peaks() string {
	running, most := map[string]int{}, map[string]int{}
	for line := range strings.Lines(u.read("marks")) {
		sign, host, _ := strings.Cut(strings.TrimSpace(line), " ")
		if sign == "-" {
			running[host]--
		} else if running[host]++; running[host] > most[host] {
			most[host] = running[host]
		}
	}
	return fmt.Sprint(most)
}

// rows returns the task log so far.
func (u *user) rows() []harness.Row {
	rows, err := harness.Rows(filepath.Join(u.dir, u.job))
	if !errors.Is(err, fs.ErrNotExist) {
		must(u.t, err)
	}
	return rows
}

func (u *user) count(status string) int {
	n := 0
	for _, row := range u.rows() {
		if row["status"] == status {
			n++
		}
	}
	return n
}

// succeeded checks that each of the job's tasks has one success, and that none ever failed.
func (u *user) succeeded(tasks int) {
	u.t.Helper()
	done := map[string]bool{}
	for _, row := range u.rows() {
		switch {
		case done[row["id"]]:
			u.t.Errorf("task %s has a row after its success", row["id"])
		case row["status"] == "success":
			done[row["id"]] = true
		case row["status"] != "interrupted" && row["status"] != "lost":
			u.t.Errorf("task %s ended as %s: %s %s", row["id"], row["status"], row["reason"], row["output"])
		}
	}
	equal(u.t, "tasks that succeeded", len(done), tasks)
}

// interrupted checks that a stop left a row for each running task. There may be
// more: a signal that reaches a task before its worker frees the slot for another.
func (u *user) interrupted(running int) {
	u.t.Helper()
	if n := u.count("interrupted"); n < running {
		u.t.Errorf("%d tasks were interrupted, of %d that ran", n, running)
	}
}

// nodes returns the report of salvo nodes --json as "name:state:cores:free ...".
func (u *user) nodes(report string) string {
	u.t.Helper()
	var parsed struct {
		Nodes []struct {
			Name, State string
			Cores       int
			Free        int `json:"free_cores"`
		}
	}
	must(u.t, json.Unmarshal([]byte(report), &parsed))
	var nodes []string
	for _, n := range parsed.Nodes {
		nodes = append(nodes, fmt.Sprintf("%s:%s:%d:%d", n.Name, n.State, n.Cores, n.Free))
	}
	return strings.Join(nodes, " ")
}

// The stories that are the same under several schedulers.

// usesEveryCore follows a job of 30 gated tasks on 4, 4 and 2 cores to its end.
func (u *user) usesEveryCore(queue string) {
	u.t.Helper()
	u.awaitStarted(10)
	u.await("salvo nodes to show every core busy", func() bool {
		return u.nodes(u.sh(`salvo nodes "$JOB" --json`)) == "n1:active:4:0 n2:active:4:0 n3:active:2:0"
	})
	u.release()
	u.awaitSilence(queue)
	u.succeeded(30)
	equal(u.t, "most at once", u.peaks(), "map[n1:4 n2:4 n3:2]")
}

// resumesAfter stops a job of 20 quick and 12 gated tasks once slots of those
// run, and then has resubmit finish it.
func (u *user) resumesAfter(slots int, stop, resubmit, queue string) {
	u.t.Helper()
	u.awaitStarted(slots)
	u.sh(stop)
	u.awaitSilence(queue)
	u.interrupted(slots)
	contains(u.t, u.sh(`salvo status "$JOB" --json`), `"state":"stopped"`)
	u.release()
	u.sh(resubmit)
	u.awaitSilence(queue)
	u.succeeded(32)
	equal(u.t, "runs of quick tasks", strings.Count(u.read("quick"), "\n"), 20)
}

// submitsAwkwardNames submits a file whose name and folder a shell or a scheduler might misread.
func (u *user) submitsAwkwardNames(flags, queue string) {
	u.t.Helper()
	const name = `it's "$HOME" %j $(x):a,b`
	u.write("name", name)
	u.job = filepath.Join(name, name+".txt.salvo")
	id, said, status := u.try(`name=$(cat name); mkdir "$name"; cd "$name"; echo 'echo "$PWD $MARK $SET"' >"$name.txt"
		MARK=travelled salvo submit "$name.txt" --env 'SET=$a b' --time 2h ` + flags)
	equal(u.t, "exit status", status, 0)
	contains(u.t, said, "job "+id+" on "+u.login, "salvo status")
	u.awaitSilence(queue)
	u.succeeded(1)
	equal(u.t, "output", u.sh(`salvo output "$JOB"`), filepath.Join(u.dir, name)+" travelled $a b")
}

// spansWorkerJobs has a main job and three worker jobs, of one core each, run at
// once. It cancels them all, and submits again.
func (u *user) spansWorkerJobs(queue string) {
	u.t.Helper()
	u.gate(20, 12)
	const submit = "salvo submit tasks.txt --cores-per-node 1 --workers 3 --time 1h --resubmit 2"
	u.sh(submit)
	u.resumesAfter(4, "salvo cancel tasks.txt", submit, queue)
}

// cancelsWhileQueued submits with a directive that holds the batch jobs.
func (u *user) cancelsWhileQueued(hold, queue string) {
	u.t.Helper()
	u.gate(1, 0)
	submit := "salvo submit tasks.txt --cores-per-node 1 --workers 2 --resubmit 1 --scheduler-arg '" + hold + "'"
	id := u.sh(submit)
	contains(u.t, u.sh("salvo status tasks.txt --json"), `"state":"queued"`, "batch job "+id+" is held")
	_, said, status := u.try(submit)
	equal(u.t, "exit status of a second submit", status, 2)
	contains(u.t, said, "already held as batch job "+id)
	u.sh("salvo cancel tasks.txt")
	u.awaitSilence(queue)
	equal(u.t, "tasks run", u.read("quick"), "")
}

// confinesRanks checks that five tasks of two ranks fill ten cores at once, each rank on its
// task's node and bound to no fewer CPUs than the task.
func (u *user) confinesRanks(launcher, submit, listing string) {
	u.t.Helper()
	const place = `"$(uname -n) $(grep Cpus_allowed_list /proc/self/status)"`
	u.write("rank", "#!/bin/bash\n"+`[ "$1" = `+place+` ] || exit 1; `+gatedTask)
	u.write("tasks.txt", strings.Repeat("cores=2 cmd="+launcher+" ./rank "+place+"\n", 5))
	u.sh(submit)
	u.await("ten ranks or a failure", func() bool { return strings.Count(u.read("marks"), "+") >= 10 || u.count("failure") > 0 })
	u.release()
	u.awaitSilence(listing)
	u.succeeded(5)
	equal(u.t, "most at once", u.peaks(), "map[n1:4 n2:4 n3:2]")
}
