package process

import (
	"strings"
	"testing"

	"salvo/schema"
)

func TestFailedStageOfAPipeIsNamedOrFailsTheTask(t *testing.T) {
	plain, strict := newRig(t, Config{}), newRig(t, Config{Pipefail: true})
	for line, reason := range map[string]string{
		"(exit 3) | cat": "stage 1 of a pipe exited with 3",
		"true | (exit 3) | cat > out && ls > out":    "stage 2 of a pipe exited with 3",
		"for i in 1; do (exit 3) |& cat; done # why": "stage 1 of a pipe exited with 3",
	} {
		if got := plain.run(line); got.Exit != 0 || !strings.HasPrefix(got.Reason, reason) || !strings.Contains(got.Reason, "--pipefail") {
			t.Errorf("%s: got %v", line, got)
		}
		for _, shell := range []string{"", "/bin/bash"} {
			if got := strict.runTask(schema.Task{Command: line, Shell: shell}); got.Exit != 3 || got.Reason != "" {
				t.Errorf("%s: got %v with pipefail", line, got)
			}
		}
	}
	for _, line := range []string{"true | cat", "yes | head -1", "false | false", "if false | cat; then :; fi", "echo 'false | cat'"} {
		if got := plain.run(line); got.Reason != "" {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestWatchedPipesBehaveAsUnderBash(t *testing.T) {
	r := newBashRig(t)
	for _, line := range []string{
		"show | cat", "false | show > out 2>&1", "show a b > out | false || show $?", ": last; false | true; echo $? $_ $#",
		"cd sub && false | cat && show", "set -e; true | false; echo never", "set -eu; false | true; echo on", "(false | cat; exit 4)",
		"true | (exit 141)", "false | true; echo ${PIPESTATUS[@]}", "! false | true",
		"false; echo $? | cat", "missing | cat", "cat <<E | cat\nx\nE", "echo é | cat; echo a | cat >> old", "> out echo a | 2> err cat", "ls /proc/self/fd | cat",
		"echo a | while read x; do echo $x | cat; done > out", "echo a | { cat; }", "case a in a) false | cat;; esac", "echo a | cat |",
	} {
		r.compare(line)
	}
}
