package broker

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"salvo/schema"
)

func TestOnlyThisStartsAccessLetsIn(t *testing.T) {
	config := testConfig(t)
	earlier, stop := start(t, config)
	stop()
	b, _ := start(t, config)
	dial(t, b)
	for name, test := range map[string]struct{ secret, certificate, want string }{
		"no secret":           {"", b.Access().Certificate, "refused this secret"},
		"an earlier secret":   {earlier.Access().Secret, b.Access().Certificate, "refused this secret"},
		"another certificate": {b.Access().Secret, earlier.Access().Certificate, "certificate"},
		"no certificate":      {b.Access().Secret, "", "certificate"},
	} {
		access := b.Access()
		access.Secret, access.Certificate = test.secret, test.certificate
		if _, err := Dial(t.Context(), access); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// silentPort returns a loopback address that takes connections and never answers.
func silentPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestDialTriesEveryAddress(t *testing.T) {
	b, _ := start(t, testConfig(t))
	access := b.Access()
	if len(access.URLs) != 1 || !strings.HasPrefix(access.URLs[0], "tls://127.0.0.1:") {
		t.Fatalf("by default the broker is at %q", access.URLs)
	}
	access.URLs = []string{"tls://" + silentPort(t), "tls://" + silentPort(t), access.URLs[0]}
	conn, err := Dial(t.Context(), access)
	must(t, err)
	defer conn.Close()
	report(t, conn, "through the third")

	access.Host += "-elsewhere"
	if _, err := Dial(t.Context(), access); !errors.Is(err, ErrLoopback) {
		t.Errorf("another host's loopback: got %v", err)
	}
}

func TestListenTakesAddressesInterfacesAndPorts(t *testing.T) {
	type bound struct {
		host string
		port int
	}
	for listen, want := range map[string]bound{
		"": {"127.0.0.1", -1}, "all": {"0.0.0.0", -1}, "all:4300": {"0.0.0.0", 4300}, ":4300": {"0.0.0.0", 4300},
		"lo": {"127.0.0.1", -1}, "lo:4300": {"127.0.0.1", 4300}, "127.0.0.2:0": {"127.0.0.2", -1},
		"::1": {"::1", -1}, "[::1]:4300": {"::1", 4300},
	} {
		if host, port, err := bindAddress(listen); err != nil || (bound{host, port}) != want {
			t.Errorf("%q: got %s, %d, %v; want %v", listen, host, port, err, want)
		}
	}
	if _, _, err := bindAddress("lo:70000"); err == nil {
		t.Error("port 70000 was taken")
	}
	urls := reachableAt(netip.MustParseAddrPort("0.0.0.0:4300"), "n1")
	if !slices.Contains(urls, "tls://127.0.0.1:4300") || urls[len(urls)-1] != "tls://n1:4300" {
		t.Errorf("on all interfaces the broker is at %q", urls)
	}
}

func TestCalls(t *testing.T) {
	b, stop := start(t, testConfig(t))
	conn := dial(t, b)
	if _, err := Terms.Ask(t.Context(), conn, schema.Hello{}); !errors.Is(err, ErrGone) {
		t.Errorf("with nobody serving: %v", err)
	}
	claims, nudges := make(chan schema.Claim, 1), make(chan bool, 1)
	must(t, errors.Join(
		Terms.Serve(b, func(hello schema.Hello) (schema.Terms, error) {
			if hello.Host == "" {
				return schema.Terms{}, errors.New("who are you")
			}
			return schema.Terms{JobID: "for " + hello.Host}, nil
		}),
		Claim.Serve(b, func(claim schema.Claim) (struct{}, error) { claims <- claim; return struct{}{}, nil }),
		conn.OnNudge("w", func() { nudges <- true }),
		b.nats.Flush(),
	))
	if terms, err := Terms.Ask(t.Context(), conn, schema.Hello{Host: "n\xff"}); err != nil || terms.JobID != "for n\xff" {
		t.Errorf("got %q, %v", terms.JobID, err)
	}
	for host, want := range map[string]string{"": "who are you", strings.Repeat("n", maxPayload): "more than"} {
		if _, err := Terms.Ask(t.Context(), conn, schema.Hello{Host: host}); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	must(t, Claim.Tell(conn, schema.Claim{Worker: "w", Assignment: 3}))
	if got := receive(t, claims); got.Assignment != 3 {
		t.Errorf("got %+v", got)
	}
	b.Nudge()
	receive(t, nudges)

	stop()
	receive(t, conn.Closed())
	if _, err := Terms.Ask(t.Context(), conn, schema.Hello{}); !errors.Is(err, ErrGone) {
		t.Errorf("after the broker closed: %v", err)
	}
	if err := conn.Report(t.Context(), &schema.Report{}); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("a report after the broker closed: %v", err)
	}
}

func TestOnlyAnAccessFileIsReadAsOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "access")
	for _, text := range []string{"", "{}", "echo task"} {
		must(t, os.WriteFile(path, []byte(text), 0o644))
		if _, err := ReadAccess(path); err == nil || !strings.Contains(err.Error(), "is no access file") {
			t.Errorf("%q: got %v", text, err)
		}
	}
	want := Access{Host: "n1", URLs: []string{"tls://n1:1"}, Secret: "s", Site: &Site{Replicas: 3}, Job: "j", Start: "a", Timeout: time.Second}
	must(t, os.WriteFile(path, want.Text(), 0o600))
	got, err := ReadAccess(path)
	if must(t, err); !cmp.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestALeaseOutlastsSomeBeatsAndEndsBeforeTheTimeout(t *testing.T) {
	for _, timeout := range []time.Duration{500 * time.Millisecond, 6 * time.Second, time.Hour} {
		if a := (Access{Timeout: timeout}); a.Lease() < 3*a.Beat() || a.Lease()+a.Beat() >= timeout {
			t.Errorf("timeout %v: beat %v, lease %v", timeout, a.Beat(), a.Lease())
		}
	}
}
