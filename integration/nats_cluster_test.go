package integration

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"salvo/integration/harness"
)

// natsProgram builds the real nats-server, of the version in go.mod.
var natsProgram = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(binary), "nats-server")
	if output, err := exec.Command("go", "build", "-o", path, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build nats-server: %w\n%s", err, output)
	}
	return path, nil
})

// natsSite is a site's own JetStream servers: processes, on loopback.
type natsSite struct {
	t       *testing.T
	dir     string
	urls    []string
	servers map[string]*exec.Cmd // by name
	js      jetstream.JetStream
}

func natsCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// natsAddress returns a free port, below those that the kernel gives to others.
func natsAddress(t *testing.T) (address string) {
	if !harness.Await(func() bool {
		address = fmt.Sprint("127.0.0.1:", 10_000+mathrand.IntN(20_000))
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	}) {
		t.Fatal("no port is free")
	}
	return address
}

// startNATS starts servers with more configuration, and waits until they serve
// a client that has options.
func startNATS(t *testing.T, count int, more string, options ...nats.Option) *natsSite {
	s := &natsSite{t: t, dir: t.TempDir(), servers: map[string]*exec.Cmd{}}
	var routes []string
	for range count {
		routes = append(routes, natsAddress(t))
	}
	for i := range count {
		name, address := fmt.Sprint("server", i), natsAddress(t)
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nstore_dir: %q\njetstream {}\n%s\n", name, address, filepath.Join(s.dir, name), more)
		if count > 1 {
			config += fmt.Sprintf("cluster { name: site, listen: %q, routes: [\"nats://%s\"] }\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		natsCheck(t, os.WriteFile(filepath.Join(s.dir, name+".conf"), []byte(config), 0o666))
		s.urls = append(s.urls, "nats://"+address)
		s.start(name)
	}
	conn, err := nats.Connect(s.url(), append(options, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))...)
	natsCheck(t, err)
	t.Cleanup(conn.Close)
	s.js, err = jetstream.New(conn)
	natsCheck(t, err)
	s.streams()
	return s
}

func (s *natsSite) url() string { return strings.Join(s.urls, ",") }

func (s *natsSite) start(name string) {
	program, err := natsProgram()
	natsCheck(s.t, err)
	server := exec.Command(program, "-c", filepath.Join(s.dir, name+".conf"))
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	natsCheck(s.t, server.Start())
	s.servers[name] = server
	s.t.Cleanup(func() { s.kill(name) })
}

func (s *natsSite) kill(name string) {
	if server := s.servers[name]; server != nil {
		natsCheck(s.t, server.Process.Kill())
		_ = server.Wait() // it was killed
		delete(s.servers, name)
	}
}

// streams describes all streams, once the servers can.
func (s *natsSite) streams() (streams []*jetstream.StreamInfo) {
	s.t.Helper()
	var err error
	harness.Await(func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
		defer cancel()
		list := s.js.ListStreams(ctx)
		streams = nil
		for info := range list.Info() {
			streams = append(streams, info)
		}
		err = list.Err()
		return err == nil
	})
	natsCheck(s.t, err)
	return streams
}

// natsCertificate writes a self-signed certificate, for a client or for a
// server on loopback, and returns its file and that of its key.
func natsCertificate(t *testing.T) (certificateFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	natsCheck(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	natsCheck(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	natsCheck(t, err)
	return natsFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		natsFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

func natsFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	natsCheck(t, os.WriteFile(path, content, 0o600))
	return path
}
