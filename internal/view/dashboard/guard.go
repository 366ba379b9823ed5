package dashboard

import (
	"crypto/subtle"
	"net/http"
	"net/url"
)

// guard lets through only the requests of whoever was given the URL.
//
// Loopback keeps out other hosts, but not the other users of a login node:
// hence the token. It is never put in a cookie, which a browser would send to
// every port of the host.
func (s *Server) guard(next http.Handler) http.Handler {
	policy := s.page.policy() + "; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		switch {
		case !namesLoopback(r.Host):
			http.Error(w, "This dashboard answers only as localhost: reach it through an ssh tunnel.", http.StatusForbidden)
		case fromElsewhere(r):
			http.Error(w, "This dashboard answers only its own page.", http.StatusForbidden)
		case bears(r, s.viewToken) && r.Method != http.MethodGet:
			http.Error(w, "This link only shows the job: to steer it, open the URL that salvo web printed.", http.StatusForbidden)
		case !bears(r, s.token) && !bears(r, s.viewToken):
			http.Error(w, "The token is missing or wrong: open the whole URL that salvo web printed.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func bears(r *http.Request, token string) bool {
	return subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(token)) == 1
}

// namesLoopback refuses a site that points its own name at this host. Any port
// will do, because a tunnel may start at another.
func namesLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "127.0.0.1" || name == "localhost" || name == "::1"
}

// fromElsewhere reports whether a page of another origin made the request.
// Such a page may link to ours, as a terminal in a browser does.
func fromElsewhere(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return true
	}
	site := r.Header.Get("Sec-Fetch-Site")
	followsLink := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
	return site != "" && site != "same-origin" && site != "none" && !followsLink
}
