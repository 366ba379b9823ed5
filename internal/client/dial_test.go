package client

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"salvo/broker"
	"salvo/internal/store/jobdir"
)

// shortPatience stands for dialWithin.
const shortPatience = 50 * time.Millisecond

// behindFirewall writes an access file in a holder's name, for a server that never answers.
func behindFirewall(t *testing.T, dir *jobdir.Dir, holder string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	access, err := broker.ReadAccess(dir.AccessPath())
	must(t, err)
	access.Holder, access.URLs = holder, []string{"nats://" + listener.Addr().String()}
	must(t, renameio.WriteFile(dir.AccessPath(), access.Text(), 0o600))
}

func TestAClientWaitsWhileTheAccessFileIsTheFormerHolders(t *testing.T) {
	dir := stoppedJob(t)
	coordinate(t, dir, func(*broker.Broker) error { return nil })
	behindFirewall(t, dir, "the former")
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(10*shortPatience, cancel).Stop()
	if _, err := dialLive(ctx, dir, shortPatience); !errors.Is(err, context.Canceled) {
		t.Errorf("the client gave up: %v", err)
	}
	if _, starting, err := (Search{Path: dir.Path}).look(); !starting || !errors.Is(err, errStarting) {
		t.Errorf("a worker did not wait: %v", err)
	}
}

func TestAClientGivesUpOnAJobThatIsOutOfReach(t *testing.T) {
	dir := stoppedJob(t)
	coordinate(t, dir, func(*broker.Broker) error { return nil })
	behindFirewall(t, dir, dir.Holder())
	if _, err := dialLive(t.Context(), dir, shortPatience); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
