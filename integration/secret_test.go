package integration

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"salvo/broker"
	"salvo/integration/harness"
)

const heldTask = "env; touch started; until test -e gate; do sleep 0.05; done\n"

// startHeld starts a job whose first task is heldTask, and returns once that runs.
func (j *localJob) startHeld(flags ...string) (access broker.Access, wait func() int) {
	j.t.Helper()
	started := filepath.Join(j.folder, "started")
	j.check(os.RemoveAll(started))
	wait = j.start(append([]string{"run", "tasks.txt"}, flags...)...)
	j.await("the first task", func() bool { _, err := os.Stat(started); return err == nil })
	access, err := broker.ReadAccess(filepath.Join(j.dir, "access"))
	j.check(err)
	if len(access.Secret) < 20 {
		j.t.Fatalf("the secret %q is short enough to guess", access.Secret)
	}
	return access, wait
}

// connect is a plain NATS client that knows all of access but the secret.
func (j *localJob) connect(access broker.Access, token string) (*nats.Conn, error) {
	block, _ := pem.Decode([]byte(access.Certificate))
	certificate, err := x509.ParseCertificate(block.Bytes)
	j.check(err)
	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: certificate.DNSNames[0], MinVersion: tls.VersionTLS13}
	trust.RootCAs.AddCert(certificate)
	conn, err := nats.Connect(access.URLs[0], nats.Secure(trust), nats.Token(token), nats.NoReconnect(), nats.Timeout(harness.Patience))
	if err == nil {
		j.t.Cleanup(conn.Close)
	}
	return conn, err
}

func TestNoEntryWithoutTheSecret(t *testing.T) {
	t.Parallel()
	j := newLocalJob(t, heldTask+"true\n")
	access, wait := j.startHeld("-j", "1")

	conn, err := j.connect(access, access.Secret)
	if j.check(err); !conn.TLSRequired() {
		t.Error("the broker does not insist on TLS")
	}
	for _, token := range []string{"", "wrong"} {
		if _, err := j.connect(access, token); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("connecting with the token %q gives %v, want a refusal", token, err)
		}
	}

	// With a wrong secret, a worker reads no task, and add adds none.
	forged := access
	forged.Secret = "wrong"
	j.check(os.WriteFile(filepath.Join(j.dir, "access"), forged.Text(), 0o600))
	j.write("more.txt", "true\n")
	for _, args := range [][]string{{"worker", "tasks.txt", "--node", "stranger"}, {"add", "tasks.txt", "more.txt"}} {
		j.write("messages", "")
		if code := j.start(args...)(); code == 0 || !strings.Contains(j.read("messages"), "secret") {
			t.Errorf("salvo %s exits with %d, and does not blame the secret:\n%s", args[0], code, j.read("messages"))
		}
	}

	j.write("gate", "")
	if code, rows := wait(), j.finalRows(); code != 0 || len(rows) != 2 || rows["2"][0]["host"] == "stranger" {
		t.Errorf("the job exits with %d and has the rows %v", code, rows)
	}
}

func TestSecretIsInTheAccessFileAlone(t *testing.T) {
	t.Parallel()
	j := newLocalJob(t, heldTask)
	access, wait := j.startHeld()

	processes := harness.Marked(j.mark)
	if len(processes) < 3 {
		t.Fatalf("want a coordinator, a worker and a task among %v", processes)
	}
	for _, p := range processes {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID)) // a sleep may have ended
		if strings.Contains(strings.Join(p.Args, " ")+string(environ), access.Secret) {
			t.Errorf("the secret is in the arguments or the environment of %q", p.Args)
		}
	}
	for _, name := range []string{"access", "checkpoint"} {
		info, err := os.Stat(filepath.Join(j.dir, name))
		if j.check(err); info.Mode()&0o077 != 0 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}

	j.write("gate", "")
	if code := wait(); code != 0 || !strings.Contains(j.read("tasks.txt.salvo/output.pack"), "SALVO_TASK_ID=1") {
		t.Fatalf("the job exits with %d, or lacks its task's environment:\n%s", code, j.read("messages"))
	}
	j.check(fs.WalkDir(os.DirFS(j.folder), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.Contains(j.read(name), access.Secret) {
			t.Errorf("the secret is left in %s", name)
		}
		return err
	}))
}

func TestEachStartHasANewSecret(t *testing.T) {
	t.Parallel()
	j := newLocalJob(t, heldTask)
	first, _ := j.startHeld()
	harness.KillMarked(j.mark)
	second, _ := j.startHeld()
	if first.Certificate == second.Certificate {
		t.Error("both starts have one certificate")
	}
	if _, err := j.connect(second, first.Secret); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("the old secret gives %v, want a refusal", err)
	}
}

func TestPlainRunListensOnLoopback(t *testing.T) {
	t.Parallel()
	j := newLocalJob(t, heldTask)
	j.startHeld()
	var sockets []string
	for _, p := range harness.Marked(j.mark) {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID))
		for _, file := range files {
			target, _ := os.Readlink(file) // it may have been closed
			sockets = append(sockets, target)
		}
	}
	// See proc_net(5). An address is in hexadecimal, in the host's byte order.
	const listening, loopback = "0A", "0100007F:"
	var addresses []string
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // a kernel may lack IPv6
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); f[3] == listening && slices.Contains(sockets, "socket:["+f[9]+"]") {
				addresses = append(addresses, f[1])
			}
		}
	}
	// The table can repeat a row while other sockets come and go.
	if addresses = slices.Compact(addresses); len(addresses) != 1 || !strings.HasPrefix(addresses[0], loopback) {
		t.Errorf("the job listens on %v, want one port of 127.0.0.1", addresses)
	}
}

// With the secret a client sees the job's streams, and that thousands of
// different memory requests have not made a consumer each.
func TestSecretShowsFewConsumers(t *testing.T) {
	t.Parallel()
	var tasks strings.Builder
	for n := range 2000 {
		fmt.Fprintf(&tasks, "memory=%dK /bin/true\n", 100_000+97*n)
	}
	j := newLocalJob(t, tasks.String()+"#SALVO barrier check\n"+heldTask)
	access, _ := j.startHeld()
	conn, err := j.connect(access, access.Secret)
	j.check(err)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(harness.Patience))
	j.check(err)
	consumers, streams := 0, js.ListStreams(t.Context())
	for stream := range streams.Info() {
		consumers += stream.State.Consumers
	}
	if j.check(streams.Err()); consumers == 0 || consumers > 5 {
		t.Errorf("the job has %d consumers, want a few", consumers)
	}
}
