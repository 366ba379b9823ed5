package notify

import (
	"bytes"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"salvo/internal/view/terminal"
)

// runWithin bounds the command, which holds up the batch job's end.
const runWithin = time.Minute

// Command is a line for bash, and its surroundings.
type Command struct {
	Text   string
	Env    []string
	Output io.Writer // takes its stdout and its stderr
}

// Run gives the command the closing summary on stdin, and the job's state and
// exit code in variables. again is as for terminal.WriteSummary.
func (c Command) Run(ctx context.Context, status terminal.Status, code int, again string) error {
	var summary bytes.Buffer
	_ = terminal.WriteSummary(&summary, status, terminal.Style{}, again) // a buffer takes all
	ctx, cancel := context.WithTimeout(ctx, runWithin)
	defer cancel()
	dir, _ := filepath.Abs(status.Dir)
	cmd := exec.CommandContext(ctx, "bash", "-c", c.Text)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &summary, c.Output, c.Output, time.Second
	cmd.Env = append(slices.Clip(c.Env),
		"SALVO_JOB_ID="+status.JobID, "SALVO_JOB_DIR="+dir, "SALVO_STATE="+string(status.State), "SALVO_EXIT="+strconv.Itoa(code))
	return cmd.Run()
}
