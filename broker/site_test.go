package broker

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"salvo/schema"
)

// siteConfig is for a server that outlives the brokers that use it.
func siteConfig(t *testing.T) Config {
	config := testConfig(t)
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: config.Store})
	must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("the server has not started")
	}
	config.Store, config.URLs = "", []string{s.ClientURL()}
	return config
}

func TestAQuestionThatTheCoordinatorTookAsItEndedIsGivenUp(t *testing.T) {
	b, stop := start(t, siteConfig(t))
	taken, answered := make(chan struct{}), make(chan error)
	_, err := b.subscribe(b.subject(Terms.name), func(*nats.Msg) { close(taken) })
	must(t, errors.Join(err, b.nats.Flush()))
	worker := dial(t, b)
	go func() {
		_, err := Terms.Ask(context.WithoutCancel(t.Context()), worker, schema.Hello{})
		answered <- err
	}()
	receive(t, taken)
	stop()
	if err := receive(t, answered); !errors.Is(err, ErrGone) {
		t.Errorf("got %v", err)
	}
}

func TestAStartThatHasLostItsJobLeavesItsSuccessorAlone(t *testing.T) {
	config := siteConfig(t)
	successor, _ := start(t, config)
	worker := dial(t, successor)
	report(t, worker, "of the successor")
	woken, _ := start(t, config)
	lost := errors.New("another run took it over")
	if err := woken.Salvage(t.Context(), "", func() error { return lost }, nil, nil); !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
	if report(t, worker, "and another"); stored(t, successor, resultsStream) != 2 {
		t.Error("the successor has lost a report")
	}

	// The successor, in its turn, sends away the workers of the one that woke.
	stray := dial(t, woken)
	must(t, stray.nats.Flush())
	salvage(t, successor)
	receive(t, stray.Closed())
}
