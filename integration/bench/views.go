package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"salvo/schema"
)

func views(b *bench) {
	n := b.size(10_000_000)
	writeTasks("tasks", n, func(i int) string {
		if i%100 == 0 {
			return "name=fails " + echo(i)
		}
		return "name=fit." + strconv.Itoa(i) + " " + echo(i)
	})
	command(b.hollow, "run", "tasks").start().wait(1)
	fmt.Printf("a job of %d rows, one in 100 a failure:\n", n)
	for _, args := range [][]string{{"status"}, {"tasks", "--failed"}, {"report", "-o", "report.html"}} {
		seconds, mb := b.view(args...)
		fmt.Printf("  %-28s %6.3f s %4.0f MB\n", fmt.Sprint(args), seconds, mb)
	}
	fmt.Printf("  the report has %.2f MB\n", folderMB("report.html"))

	var highest float64
	for _, filter := range []struct {
		flag, pattern string // the pattern is grep's
		rows          int
	}{
		{"--name=absent", "absent", 0}, {"--name=fails", "fails", n / 100}, {"--name=*.*777", `\.[0-9]*777\s`, (n + 223) / 1000},
		{"--label=absent", "absent", 0}, {"--host=absent", "absent", 0},
	} {
		const rounds = 3
		var ours, theirs []float64
		var seconds, mb float64
		for range rounds {
			seconds, mb = b.view("tasks", filter.flag)
			ours, theirs = append(ours, seconds), append(theirs, grepLog(filter.pattern, filter.rows))
		}
		fmt.Printf("  %-28s %6.3f s %4.0f MB, %6d rows; grep -c %6.3f s, ratio %.2f\n",
			"[tasks "+filter.flag+"]", median(ours), mb, filter.rows, median(theirs), ratios(ours, theirs))
		highest = max(highest, ratios(ours, theirs))
	}
	fmt.Printf("views %.2f\n", highest)
}

// waiting looks at a live job whose slots are held by its first tasks.
func waiting(b *bench) {
	n := b.size(1_000_000)
	writeTasks("tasks", n, func(i int) string { return "name=fit." + strconv.Itoa(i) + " sleep 1000" })
	job := command(b.salvo, "run", "tasks", "-j", "2").start()
	last := "--id=" + strconv.Itoa(n)
	await(func() bool {
		listed, _ := exec.Command(b.salvo, "tasks", "tasks.salvo", last).Output() // it fails until the job is there
		return bytes.Contains(listed, []byte(schema.TaskWaiting))
	})
	fmt.Printf("a live job of %d tasks, of which 2 run:\n", n)
	for _, args := range [][]string{{"status"}, {"tasks", last}, {"tasks", "--status=running"}, {"tasks", "--name=absent"}, {"tasks"}, {"tasks", "--json"}} {
		seconds, mb := b.view(args...)
		fmt.Printf("  %-28s %6.3f s %4.0f MB\n", fmt.Sprint(args), seconds, mb)
	}
	check(job.Process.Signal(syscall.SIGTERM))
	job.wait(3)
}

// view runs a command of salvo's on the job.
func (b *bench) view(args ...string) (seconds, mb float64) {
	view := command(append([]string{b.salvo, args[0], "tasks.salvo"}, args[1:]...)...).start()
	mb = view.peak(5*time.Millisecond, nil)
	return view.wait(0), mb
}

// grepLog returns the seconds that grep takes to count some rows of the task log.
func grepLog(pattern string, rows int) float64 {
	var count bytes.Buffer // into /dev/null, grep would stop at the first match
	grep := command("grep", "-c", pattern, "tasks.salvo/task.log")
	grep.Stdout, grep.Env = &count, append(os.Environ(), "LC_ALL=C") // in which it is quickest
	seconds := grep.start().wait(1 - min(rows, 1))
	if strings.TrimSpace(count.String()) != strconv.Itoa(rows) {
		panic(fmt.Sprintf("grep counts %s rows with %s, not %d", &count, pattern, rows))
	}
	return seconds
}
