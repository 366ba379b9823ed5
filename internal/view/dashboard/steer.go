package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"salvo/internal/client"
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
}

type steerReply struct {
	schema.Answer
	Here    bool   `json:"here"`             // a replay was started on this host
	Message string `json:"message,omitzero"` // what cancelling the job did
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
	answer, err := client.Steer(r.Context(), s.job.Dir, request)
	if errors.Is(err, client.ErrNotLive) && o.Verb == schema.VerbReplay && o.Here {
		answer, err = s.replayHere(r.Context(), request)
		return steerReply{Answer: answer, Here: true}, err
	}
	return steerReply{Answer: answer}, err
}

var errQueued = errors.New("the job is queued, and a replay on this host would keep it from starting: replay once it runs")

func (s *Server) replayHere(ctx context.Context, request schema.Request) (schema.Answer, error) {
	run, err := s.job.run(ctx)
	if err != nil {
		return schema.Answer{}, err
	}
	if run.State == schema.Queued {
		return schema.Answer{}, badRequest{errQueued}
	}
	return s.replayer.start(ctx, replayFlags(request))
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

func (o steerRequest) readLimits(request *schema.Request) (err error) {
	if text := strings.TrimSpace(o.MaxTime); text != "" {
		if request.MaxTime, err = units.ParseTime(text); err != nil {
			return fmt.Errorf("time limit: %w", err)
		}
	}
	if text := strings.TrimSpace(o.Memory); text != "" {
		if request.Memory, err = units.ParseSize(text); err != nil {
			return fmt.Errorf("memory: %w", err)
		}
	}
	request.Cores, err = number("cores", strings.TrimSpace(o.Cores))
	return err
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
