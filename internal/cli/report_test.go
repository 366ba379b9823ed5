package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

// enterEndedJob moves to a new folder with the file tasks.txt, whose job has a
// success and a failure.
func enterEndedJob(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("tasks.txt", []byte("true\nfalse\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	dir, err := jobdir.Create("tasks.txt.salvo")
	if err != nil {
		t.Fatal(err)
	}
	logtest.At(t, dir.Files().Log, dir.Files().Pack).Append(logtest.Row(1, schema.Success), logtest.Row(2, schema.Failure))
}

func runBrowserCommand(line string) (exit int, stdout, stderr string) {
	var out, messages strings.Builder
	exit = (&App{Stdout: &out, Stderr: &messages}).Main(strings.Fields(line))
	return exit, out.String(), messages.String()
}

func TestReportWritesAndReplacesItsFile(t *testing.T) {
	enterEndedJob(t)
	for range 2 {
		exit, stdout, stderr := runBrowserCommand("report tasks.txt -o page --json")
		var got reportReceipt
		page, _ := os.ReadFile("page")
		if err := json.Unmarshal([]byte(stdout), &got); exit != 0 || err != nil || got != (reportReceipt{"page", len(page), 1, 1}) {
			t.Fatalf("exit %d, stdout %q, stderr %q", exit, stdout, stderr)
		}
	}
	if exit, stdout, stderr := runBrowserCommand("report tasks.txt.salvo -o -"); exit != 0 || !strings.Contains(stdout, "./work 2") || stderr != "" {
		t.Errorf("to stdout: exit %d, %d bytes, stderr %q", exit, len(stdout), stderr)
	}
}

func TestReportRefusesAndLosesNothing(t *testing.T) {
	enterEndedJob(t)
	for line, want := range map[string]string{
		"report tasks.txt":                             "-o report.html",
		"report -o a.html":                             "takes one job",
		"report other.txt -o a.html":                   "no job at other.txt",
		"report tasks.txt -o - --json":                 "both need stdout",
		"report tasks.txt -o nowhere/a.html":           "no such file or directory",
		"report tasks.txt -o tasks.txt":                "not an HTML file",
		"report tasks.txt -o tasks.txt.salvo/task.log": "not an HTML file",
	} {
		if exit, stdout, stderr := runBrowserCommand(line); exit != exitUsage || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, stdout %q, stderr %q; want %q", line, exit, stdout, stderr, want)
		}
	}
	if text, _ := os.ReadFile("tasks.txt"); string(text) != "true\nfalse\n" {
		t.Errorf("the task file now holds %q", text)
	}
}
