package cli

import (
	"strings"
	"testing"
)

func TestSubmitRefusesATimeThatSchedulersReadDifferently(t *testing.T) {
	for _, flag := range []string{"--time", "--walltime"} {
		exit, stdout, stderr := ask("submit", "--dry-run", "--scheduler=slurm", flag, "30", "--", "echo", ":::", "a")
		if exit != exitUsage || stdout != "" || !strings.Contains(stderr, flag) || !strings.Contains(stderr, "write 30m or 30s") {
			t.Errorf("%s 30: exit %d, stdout %q, stderr %q", flag, exit, stdout, stderr)
		}
	}
}
