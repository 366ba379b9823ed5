package dashboard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"salvo/schema"
)

// Config describes a live dashboard.
type Config struct {
	Source
	Port int // on loopback; 0 for a free one

	// Cancel stops the whole job, with any batch jobs that it has, and says what it did.
	Cancel func(context.Context, schema.Request) (string, error)

	Host    string   // the name of this host, for the page to say where a replay runs
	Program string   // the salvo binary that replays a job that is not live
	Env     []string // of that replay
	Say     func(format string, args ...any)
}

// Server serves the dashboard of one job, live or not.
type Server struct {
	job       *job
	cancel    func(context.Context, schema.Request) (string, error)
	replayer  *replayer
	page      page
	token     string // lets its holder steer the job
	viewToken string // only lets its holder look
	listener  net.Listener
}

// Listen takes the port, so that the URL works from now on. Run must follow.
func Listen(config Config) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", config.Port))
	if err != nil {
		return nil, err
	}
	return &Server{
		job: newJob(config.Source), cancel: config.Cancel, replayer: newReplayer(config),
		page: livePage(), token: rand.Text(), viewToken: rand.Text(), listener: listener,
	}, nil
}

// Port returns the port that the server listens on.
func (s *Server) Port() int { return s.listener.Addr().(*net.TCPAddr).Port }

// URL returns the address of the page. It holds the token, and so is a secret.
func (s *Server) URL() string { return s.urlWith(s.token) }

// ViewURL returns the address of a page that shows all, and cannot steer the job.
func (s *Server) ViewURL() string { return s.urlWith(s.viewToken) }

func (s *Server) urlWith(token string) string {
	return fmt.Sprintf("http://%s/?token=%s", s.listener.Addr(), token)
}

// Run serves until ctx ends. It then stops any replay that it started, and
// waits for that.
func (s *Server) Run(ctx context.Context) error {
	defer s.replayer.close()
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.servePage)
	mux.Handle("GET /api/status", answer(s.status))
	mux.Handle("GET /api/tasks", answer(s.tasks))
	mux.Handle("GET /api/tasks/{id}", answer(s.detail))
	mux.HandleFunc("GET /api/tasks/{id}/{stream}", s.download)
	mux.Handle("POST /api/steer", answer(s.steer))
	return s.guard(mux)
}

func (s *Server) servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, s.page.html([]byte(strconv.Quote(s.viewToken))))
}
