package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

// fixture is a job directory without a coordinator.
type fixture struct {
	*logtest.Log
	Source
}

func newFixture(t testing.TB) *fixture {
	t.Helper()
	dir, err := jobdir.Create(filepath.Join(t.TempDir(), "tasks.txt.salvo"))
	if err != nil {
		t.Fatal(err)
	}
	run := func(context.Context) (schema.Run, error) { return dir.Run() }
	return &fixture{logtest.At(t, dir.Files().Log, dir.Files().Pack), Source{Dir: dir, Name: "tasks.txt", Run: run}}
}

// site is a server at work.
type site struct {
	*Server
	t    *testing.T
	stop func() // ends it, and waits for that
}

// serve starts a dashboard that replays by running program.
func (f *fixture) serve(t *testing.T, program string) *site {
	t.Helper()
	cancelJob := func(_ context.Context, r schema.Request) (string, error) {
		return fmt.Sprint("cancelled with drain ", r.Drain), nil
	}
	server, err := Listen(Config{Source: f.Source, Cancel: cancelJob, Host: "login1", Program: program, Say: t.Logf})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := server.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	s := &site{server, t, func() { cancel(); <-ended }}
	t.Cleanup(s.stop)
	return s
}

// request is one that the page could have made.
func (s *site) request(method, path, body string) *http.Request {
	s.t.Helper()
	r, err := http.NewRequest(method, "http://"+s.listener.Addr().String()+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	r.URL.RawQuery += "&token=" + s.token
	return r
}

type reply struct {
	code   int
	header http.Header
	body   string
}

func (s *site) send(r *http.Request) reply {
	s.t.Helper()
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

func (s *site) post(order string) reply {
	s.t.Helper()
	return s.send(s.request("POST", "/api/steer", order))
}

func get[T any](s *site, path string) (value T) {
	s.t.Helper()
	got := s.send(s.request("GET", path, ""))
	if err := json.Unmarshal([]byte(got.body), &value); err != nil {
		s.t.Fatalf("GET %s: %d %s", path, got.code, got.body)
	}
	return value
}
