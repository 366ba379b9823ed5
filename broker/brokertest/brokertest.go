// Package brokertest starts a real broker for the tests of the packages that use one.
package brokertest

import (
	"log/slog"
	"sync"
	"testing"
	"time"

	"salvo/broker"
)

// Patience bounds a wait for something that must happen.
const Patience = time.Minute

// Start opens a broker on loopback with its store in a folder, and returns with it a function that
// closes it before the test ends.
func Start(t *testing.T, store string) (*broker.Broker, func()) {
	t.Helper()
	b, err := broker.Open(t.Context(), broker.Config{Job: "job", Timeout: Patience, Log: slog.New(slog.DiscardHandler), Store: store})
	Must(t, err)
	stop := sync.OnceFunc(b.Close)
	t.Cleanup(stop)
	return b, stop
}

// Must ends the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Receive returns the next value of a channel, and ends the test if none comes.
func Receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatal("nothing came")
	}
	return value
}

// Await polls until holds does, and ends the test if it never does.
func Await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
