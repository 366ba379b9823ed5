package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"salvo/internal/client"
	"salvo/internal/input/taskfile"
	"salvo/internal/units"
	"salvo/schema"
)

const maxRequestBytes = 4 << 10

// steerRequest is what a button of the page asks for.
type steerRequest struct {
	Verb  schema.Verb `json:"verb"`
	ID    uint64      `json:"id"`    // only this task
	Cause string      `json:"cause"` // only this failure group
	Drain bool        `json:"drain"`

	// Of a replay, as in schema.Request.
	Force       bool `json:"force"`
	KeepResults bool `json:"keep_results"`
	// The limits of a replay, as typed.
	MaxTime string `json:"maxtime"`
	Memory  string `json:"memory"`
	Cores   string `json:"cores"`
	// Here means that the user has agreed to a replay on this host. Without it,
	// a job that ends just before the click would put its tasks on a login node.
	Here bool `json:"here"`
	// Submit likewise means that the user has agreed to a batch job.
	Submit bool `json:"submit"`
}

type steerReply struct {
	schema.Answer
	Here     bool   `json:"here"`               // a replay was started on this host
	BatchJob string `json:"batch_job,omitzero"` // or was submitted as this
	Message  string `json:"message,omitzero"`   // what cancelling the job did
}

func (s *Server) steer(r *http.Request) (steerReply, error) {
	var o steerRequest
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields() // a misspelt filter must not select every task
	if err := decoder.Decode(&o); err != nil {
		return steerReply{}, badRequest{err}
	}
	request, err := o.request()
	if err != nil {
		return steerReply{}, badRequest{err}
	}
	if o.Verb == schema.VerbCancel && request.Filter.IsZero() {
		// Closing the tab must not leave the job stopped and its batch jobs queued.
		message, err := s.cancel(context.WithoutCancel(r.Context()), request)
		return steerReply{Message: message}, err
	}
	run, err := s.job.run(r.Context())
	if err != nil {
		return steerReply{}, err
	}
	if err := cmp.Or(checkState(o.Verb, run.State), checkFit(request, run, s.replayer.config.Host)); err != nil {
		return steerReply{}, badRequest{err}
	}
	answer, err := client.Steer(r.Context(), s.job.Dir, request)
	if errors.Is(err, client.ErrNotLive) && o.Verb == schema.VerbReplay && o.Submit {
		return s.replayer.submit(r.Context(), replayFlags(request))
	} else if errors.Is(err, client.ErrNotLive) && o.Verb == schema.VerbReplay && o.Here {
		answer, err = s.replayer.start(r.Context(), replayFlags(request))
		return steerReply{Answer: answer, Here: true}, err
	}
	return steerReply{Answer: answer}, err
}

// checkState refuses what would not take effect as the page then says.
func checkState(verb schema.Verb, state schema.State) error {
	switch {
	case state == schema.Queued && verb == schema.VerbReplay:
		return errors.New("the job is queued, and a replay would keep it from starting: replay once it runs")
	case state == schema.Stopping && verb != schema.VerbCancel, state == schema.Suspended, state == schema.Silent:
		return fmt.Errorf("the job is %s, and cannot do that now", state)
	}
	return nil
}

func (o steerRequest) request() (request schema.Request, err error) {
	request = schema.Request{Verb: o.Verb, Drain: o.Drain}
	if o.ID != 0 {
		request.Filter.IDs = []schema.Range{{First: o.ID, Last: o.ID}}
	}
	if o.Cause != "" {
		request.Filter.Causes = []string{o.Cause}
	}
	switch o.Verb {
	case schema.VerbPause, schema.VerbUnpause, schema.VerbCancel:
		return request, nil
	case schema.VerbReplay:
		request.Filter.Failed = request.Filter.IsZero()
		request.Force, request.KeepResults = o.Force, o.KeepResults
		err = o.readLimits(&request)
		return request, err
	default:
		return request, fmt.Errorf("unknown verb %q", o.Verb)
	}
}

// readLimits takes what salvo replay takes.
func (o steerRequest) readLimits(request *schema.Request) error {
	var limits schema.Task
	for _, field := range []struct{ label, option, text string }{
		{"Time limit", "maxtime", o.MaxTime}, {"Memory", "memory", o.Memory}, {"Cores", "cores", o.Cores},
	} {
		if text := strings.TrimSpace(field.text); text != "" {
			before := limits
			if err := taskfile.Set(&limits, field.option, text); err != nil {
				return fmt.Errorf("%s: %w", field.label, err)
			} else if limits.Resources == before.Resources && limits.MaxTime == before.MaxTime {
				return fmt.Errorf("%s: give more than 0, or nothing to keep it as before", field.label)
			}
		}
	}
	request.MaxTime, request.Memory, request.Cores = limits.MaxTime, limits.Memory, limits.Cores
	return nil
}

// checkFit refuses limits that none of the workers that would run a replay has room for: those of
// a live job, or else those that last ran on this host. Its tasks would only become unplaceable.
func checkFit(request schema.Request, run schema.Run, host string) error {
	var most schema.Resources
	for _, w := range run.Workers {
		if run.State.Live() || w.Host == host {
			most.Cores, most.Memory = max(most.Cores, w.Capacity.Cores), max(most.Memory, w.Capacity.Memory)
		}
	}
	switch left := run.Deadline.Sub(run.Updated); {
	case most.Cores > 0 && request.Cores > most.Cores:
		return fmt.Errorf("the largest worker has only %s", units.Counted(uint64(most.Cores), "core"))
	case most.Memory > 0 && request.Memory > most.Memory:
		return fmt.Errorf("the largest worker has only %s of memory", units.RoughSize(most.Memory))
	case run.State.Live() && left > 0 && request.MaxTime > left:
		return fmt.Errorf("the time limit would outlast the walltime, which ends in %s", units.RoughTime(left))
	}
	return nil
}

// replayFlags asks of salvo replay what request asks of a live job.
func replayFlags(request schema.Request) (flags []string) {
	for _, ids := range request.Filter.IDs {
		flags = append(flags, fmt.Sprintf("--id=%d-%d", ids.First, ids.Last))
	}
	for _, key := range request.Filter.Causes {
		flags = append(flags, "--cause="+key)
	}
	if request.Filter.Failed {
		flags = append(flags, "--failed")
	}
	if request.Force {
		flags = append(flags, "--force")
	}
	if request.KeepResults {
		flags = append(flags, "--keep-results")
	}
	if request.MaxTime > 0 {
		flags = append(flags, "--maxtime="+units.ExactTime(request.MaxTime))
	}
	if request.Memory > 0 {
		flags = append(flags, "--memory="+units.ExactSize(request.Memory))
	}
	if request.Cores > 0 {
		flags = append(flags, "--cores="+strconv.Itoa(request.Cores))
	}
	return flags
}
