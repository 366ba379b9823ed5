package dashboard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"salvo/internal/client"
	"salvo/internal/input/names"
	"salvo/internal/live"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

const (
	pageSize    = 25
	maxPageSize = 200
)

// badRequest marks an error as the asker's.
type badRequest struct{ error }

// answer makes a handler that replies with JSON, or with an error as plain text.
func answer[T any](ask func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := ask(r)
		if err != nil {
			refuse(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // fails only if the browser has left
	}
}

func refuse(w http.ResponseWriter, err error) {
	code := http.StatusInternalServerError
	switch {
	case errors.As(err, new(badRequest)):
		code = http.StatusBadRequest
	case errors.Is(err, errNoRow), errors.Is(err, tally.ErrUnknownCause):
		code = http.StatusNotFound
	case errors.Is(err, client.ErrNotLive):
		code = http.StatusConflict
	}
	http.Error(w, err.Error(), code)
}

// number reads a parameter that is 0 if left out.
func number(name, text string) (int, error) {
	n, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 32)
	if err != nil {
		return 0, badRequest{fmt.Errorf("%s: %q is not a whole number", name, text)}
	}
	return int(n), nil
}

type liveOverview struct {
	overview
	Here localReplay `json:"here"`
}

func (s *Server) status(r *http.Request) (liveOverview, error) {
	o, err := s.job.overview(r.Context())
	return liveOverview{o, s.replayer.state(o.Started)}, err
}

func (s *Server) tasks(r *http.Request) (taskPage, error) {
	form := r.URL.Query()
	// The page offers these as further statuses.
	statuses, group := query.List(form["status"]), ""
	if i := slices.IndexFunc(statuses, func(s string) bool { return s == allFailed || s == retrying }); i >= 0 {
		if group = statuses[i]; len(statuses) > 1 {
			return taskPage{}, badRequest{fmt.Errorf("status: give %s alone, or list the statuses", group)}
		}
		form.Del("status")
	}
	filter, filterErr := live.ParseFilter(form)
	q := query.Query{Search: strings.TrimSpace(form.Get("search")), Filter: filter}
	if stage := form.Get("stage"); stage != "" {
		q.Named = func(name string) bool { return names.Stage(name) == stage }
	}
	offset, offsetErr := number("offset", form.Get("offset"))
	limit, limitErr := number("limit", form.Get("limit"))
	if err := errors.Join(filterErr, offsetErr, limitErr); err != nil {
		return taskPage{}, badRequest{err}
	}
	q.Offset, q.Limit = offset, min(cmp.Or(limit, pageSize), maxPageSize)
	return s.job.tasks(r.Context(), q, group)
}

func (s *Server) attempt(r *http.Request) (schema.Result, []attempt, error) {
	id, idErr := number("id", r.PathValue("id"))
	attempt, attemptErr := number("attempt", r.URL.Query().Get("attempt"))
	if err := errors.Join(idErr, attemptErr); err != nil {
		return schema.Result{}, nil, err
	}
	return s.job.attempt(r.Context(), uint64(id), attempt)
}

// detail shows the attempt that is asked for. Without one it shows the attempt that runs, or else the last.
func (s *Server) detail(r *http.Request) (d detail, err error) {
	row, attempts, err := s.attempt(r)
	if err != nil && !errors.Is(err, errNoRow) {
		return d, err
	}
	id, _ := number("id", r.PathValue("id")) // attempt has checked both
	asked, _ := number("attempt", r.URL.Query().Get("attempt"))
	now, nowErr := s.job.unfinished(r.Context(), uint64(id))
	if nowErr != nil {
		return d, nowErr
	} else if now == nil || len(attempts) > 0 && now.Attempt != attempts[len(attempts)-1].Attempt+1 { // it may have ended meanwhile
		if row, attempts, err = s.attempt(r); err != nil {
			return d, err
		}
		now = nil
	}
	running := now != nil && now.Status == schema.TaskRunning
	if running {
		attempts = append(attempts, attempt{now.Attempt, now.Status, string(now.Status)})
	}
	switch {
	case now != nil && (asked == now.Attempt || asked == 0 && (running || row.ID == 0)):
		d = s.job.presentDetail(r.Context(), now)
		d.Attempts = attempts
		return d, nil
	case err != nil:
		return d, err
	}
	pack := tasklog.NewPack(s.job.Dir.Files().Pack)
	defer pack.Close()
	d = newDetail(&row, pack, detailRoom)
	if d.Attempts = attempts; row.Attempt == attempts[len(attempts)-1].Attempt {
		var scope tally.Scope
		scope, err = s.job.scope()
		if d.Next = whatFollows(&row, scope); now != nil {
			d.Next, d.Doing = cmp.Or(d.Next, string(now.Status)), now.Reason
		}
	}
	return d, err
}

var streams = map[string]func(*schema.Result) tasklog.Section{"stdout": tasklog.Stdout, "stderr": tasklog.Stderr}

// download sends a whole stream byte for byte, as a file that no browser renders.
func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	stream := r.PathValue("stream")
	sectionOf, ok := streams[stream]
	if !ok {
		http.NotFound(w, r)
		return
	}
	row, _, err := s.attempt(r)
	if err != nil {
		refuse(w, err)
		return
	}
	section := sectionOf(&row)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(section.Size, 10))
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="task-%d.%d.%s.txt"`, row.ID, row.Attempt, stream))
	pack := tasklog.NewPack(s.job.Dir.Files().Pack)
	defer pack.Close()
	_ = pack.Copy(w, section) // a body short of its length tells the browser that it failed
}
