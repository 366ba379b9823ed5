package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"salvo/internal/client"
)

// inQueue reports whether the replay of a job that is not live is submitted, and not run on this host.
func (r *replayer) inQueue() bool {
	queued, err := client.StartsInQueue(r.config.Dir, r.config.Env)
	return queued || err != nil // salvo submit then tells what is wrong
}

// submit hands a replay to the scheduler. It outlives this server.
func (r *replayer) submit(ctx context.Context, flags []string) (reply steerReply, err error) {
	var messages bytes.Buffer
	// A page that is closed must not leave it unknown whether the batch job is queued.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), r.config.Program, append([]string{"submit", r.config.Dir.Path, "--replay", "--json"}, flags...)...)
	cmd.Env, cmd.Stderr = r.config.Env, &messages
	out, err := cmd.Output()
	if err != nil {
		return reply, badRequest{fmt.Errorf("the replay was not submitted: %s", cmp.Or(strings.TrimSpace(strings.ReplaceAll(messages.String(), "salvo: ", "")), err.Error()))}
	}
	var answer struct {
		Tasks uint64
		Jobs  []struct{ ID string } `json:"batch_jobs"`
	}
	if err := json.Unmarshal(out, &answer); err != nil || len(answer.Jobs) == 0 {
		return reply, err
	}
	reply.Tasks, reply.BatchJob = answer.Tasks, answer.Jobs[0].ID
	r.config.Say("submitted a replay as batch job %s: %s", reply.BatchJob, strings.Join(flags, " "))
	return reply, nil
}
