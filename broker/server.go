package broker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// maxPayload leaves room for a task at the line limit, with its result.
const maxPayload = 4 << 20

// embedded is a nats-server inside this process.
type embedded struct {
	*server.Server
	log      *serverLog
	patience time.Duration // with a client that does not read, as the server stops
}

// embed starts a server and fills in how to reach it.
func embed(config Config, access *Access) (*embedded, error) {
	host, port, err := bindAddress(config.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %s: %w", config.Listen, err)
	}
	tlsConfig, certificate, err := newCertificate()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.Store, 0o700); err != nil {
		return nil, fmt.Errorf("make the store: %w (choose another folder with --store)", err)
	}
	access.Certificate, access.Secret = certificate, rand.Text()
	s, err := server.NewServer(&server.Options{
		ServerName: serverName, Host: host, Port: port, NoSigs: true, DisableJetStreamBanner: true,
		Authorization: access.Secret, TLSConfig: tlsConfig,
		// A thousand workers may shake hands at once.
		TLSTimeout: 60, AuthTimeout: 60,
		// Heartbeats decide who is gone; the server must not hang up sooner. A deadline for writes
		// would run on while the job is suspended, and cost the coordinator its own connection.
		PingInterval: time.Hour, MaxPingsOut: 24, WriteDeadline: 365 * 24 * time.Hour, DisableShortFirstPing: true,
		MaxPayload: maxPayload, MaxClosedClients: 1,
		JetStream: true, StoreDir: config.Store,
		// The defaults are shares of what is free, and blind to quotas. The ledger bounds the tasks.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 1 << 50,
		// Emptied blocks stay on disk until the next sync.
		SyncInterval: 2 * time.Second,
	})
	if err != nil {
		return nil, err
	}
	e := &embedded{Server: s, log: &serverLog{log: config.Log}, patience: config.Timeout}
	s.SetLoggerV2(e.log, false, false, false)
	s.Start()
	// With a timeout this short it spins; with a longer one it would sleep for 25 ms.
	for deadline := time.Now().Add(time.Minute); !s.ReadyForConnections(100 * time.Microsecond); time.Sleep(time.Millisecond) {
		if fatal := e.log.fatal.Load(); fatal != nil {
			err = errors.New(*fatal)
		} else if time.Now().After(deadline) {
			err = errors.New("not ready after a minute")
		}
		if err != nil {
			e.stop()
			if strings.Contains(err.Error(), "JetStream") { // the server's log is all that tells
				return nil, storeError{config.Store, err}
			}
			return nil, fmt.Errorf("start the broker: %w", err)
		}
	}
	access.URLs = reachableAt(s.Addr().(*net.TCPAddr).AddrPort(), access.Host)
	return e, nil
}

// check fails once a stream can no longer write, as after a full disk. Such a
// stream answers no publish, and stays broken until the server starts anew.
func (e *embedded) check(stream string) error {
	health := e.Healthz(&server.HealthzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Stream: stream, Details: true})
	for _, fault := range health.Errors {
		// That kind says only that this goroutine was kept waiting for a millisecond.
		if fault.Type != server.HealthzErrorConn {
			return errors.New(fault.Error)
		}
	}
	return nil
}

// stop returns once the store is closed. A write to a frozen worker may still be waiting then.
func (e *embedded) stop() {
	stopped := make(chan struct{})
	go func() {
		e.Shutdown()
		close(stopped)
	}()
	for {
		select {
		case <-stopped:
			return
		case <-time.After(e.patience):
			if !e.JetStreamEnabled() {
				return
			}
		}
	}
}

// serverLog passes on what matters of nats-server's log.
type serverLog struct {
	log     *slog.Logger
	fatal   atomic.Pointer[string]
	warning atomic.Pointer[string]
}

// explain adds the last warning to an error of the API, which hides its cause.
func (l *serverLog) explain(err error) error {
	if warning := l.warning.Load(); warning != nil {
		return fmt.Errorf("%w: %s", err, *warning)
	}
	return err
}

func (l *serverLog) Noticef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.warning.Store(&text)
	l.log.Warn("broker: " + text)
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.log.Error("broker: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.Store(new(fmt.Sprintf(format, args...)))
	l.Errorf(format, args...)
}
