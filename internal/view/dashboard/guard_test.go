package dashboard

import (
	"net/http"
	"strings"
	"testing"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestEveryRouteRefusesStrangers(t *testing.T) {
	f := newFixture(t)
	f.Put(logtest.Row(1, schema.Failure), "secret", "")
	f.Append()
	s := f.serve(t, "")
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	strangers := map[string]func(*http.Request){
		"no token":         func(r *http.Request) { r.URL.RawQuery = "" },
		"empty token":      func(r *http.Request) { r.URL.RawQuery = "token=" },
		"half the token":   func(r *http.Request) { r.URL.RawQuery = "token=" + s.token[:13] },
		"foreign host":     func(r *http.Request) { r.Host = "example.org" },
		"look-alike host":  func(r *http.Request) { r.Host = "localhost.example.org:80" },
		"other origin":     header("Origin", "http://example.org"),
		"other local port": header("Origin", "http://127.0.0.1:1"),
		"opaque origin":    header("Origin", "null"),
		"cross-site load":  header("Sec-Fetch-Site", "cross-site"),
		"same-site load":   header("Sec-Fetch-Site", "same-site"),
	}
	for _, route := range []string{"GET /", "GET /api/status", "GET /api/tasks", "GET /api/tasks/1", "GET /api/tasks/1/stdout", "POST /api/steer"} {
		method, path, _ := strings.Cut(route, " ")
		if got := s.send(s.request(method, path, `{"verb":"pause"}`)); got.code != http.StatusOK && got.code != http.StatusConflict {
			t.Errorf("%s from the page: %d %s", route, got.code, got.body)
		}
		for name, change := range strangers {
			r := s.request(method, path, `{"verb":"pause"}`)
			change(r)
			if got := s.send(r); got.code != http.StatusForbidden || strings.Contains(got.body, s.token) {
				t.Errorf("%s with %s: %d %s", route, name, got.code, got.body)
			}
		}
	}
}

func TestTheViewTokenCannotSteerOrLearnTheOther(t *testing.T) {
	s := newFixture(t).serve(t, "")
	for route, want := range map[string]int{"GET /": http.StatusOK, "GET /api/status": http.StatusOK, "POST /api/steer": http.StatusForbidden} {
		method, path, _ := strings.Cut(route, " ")
		r := s.request(method, path, `{"verb":"cancel"}`)
		r.URL.RawQuery = "token=" + s.viewToken
		if got := s.send(r); got.code != want || strings.Contains(got.body, s.token) {
			t.Errorf("%s: %d, want %d and no token that steers", route, got.code, want)
		}
	}
}

func TestTunnelsAndLinksAreLetIn(t *testing.T) {
	s := newFixture(t).serve(t, "")
	for _, host := range []string{"localhost:9000", "127.0.0.1:9000", "[::1]:9000", "localhost"} {
		r := s.request("GET", "/api/status", "")
		r.Host = host
		r.Header.Set("Origin", "http://"+host)
		if got := s.send(r); got.code != http.StatusOK {
			t.Errorf("as %s: %d %s", host, got.code, got.body)
		}
	}
	for destination, want := range map[string]int{"document": http.StatusOK, "iframe": http.StatusForbidden} {
		r := s.request("GET", "/", "")
		r.Header.Set("Sec-Fetch-Site", "cross-site")
		r.Header.Set("Sec-Fetch-Dest", destination)
		if got := s.send(r); got.code != want {
			t.Errorf("as another site's %s: %d, want %d", destination, got.code, want)
		}
	}
}

func TestThePageIsPrivateAndItsPolicyStrict(t *testing.T) {
	f := newFixture(t)
	s := f.serve(t, "")
	if !strings.HasPrefix(s.URL(), "http://127.0.0.1:") || s.token == f.serve(t, "").token {
		t.Errorf("URL %s is not on loopback, or its token is not new", s.URL())
	}
	header := s.send(s.request("GET", "/", "")).header
	policy := header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("policy %s", policy)
	}
	if header.Get("Set-Cookie") != "" || header.Get("Referrer-Policy") != "no-referrer" {
		t.Errorf("the token could leak: %v", header)
	}
}
