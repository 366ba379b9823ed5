package broker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// While it waits for an answer by way of a site's servers, an asker pings the coordinator this often.
// It gives up after so many pings in a row that nobody was there for, since one may fall in a failover.
const (
	pingEvery   = 500 * time.Millisecond
	pingsMissed = 3
)

var ping = Call[struct{}, struct{}]{name: "ping"}

// request sends a question and waits for its answer. The embedded server goes with its coordinator,
// and so ends the wait. A site's servers stay, and never tell that the one who took a question has gone.
func (c *Conn) request(ctx context.Context, name string, data []byte) (*nats.Msg, error) {
	if c.access.Site == nil || name == ping.name {
		return c.nats.RequestWithContext(ctx, c.subject(name), data)
	}
	asking, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(pingEvery, func() { cancel(c.awaitGone(asking)) }).Stop()
	msg, err := c.nats.RequestWithContext(asking, c.subject(name), data)
	if err != nil && errors.Is(context.Cause(asking), ErrGone) {
		err = ErrGone
	}
	return msg, err
}

// awaitGone returns ErrGone once the coordinator has gone. One that is only suspended has not.
func (c *Conn) awaitGone(ctx context.Context) error {
	for missed := 0; ctx.Err() == nil; {
		round, cancel := context.WithTimeout(ctx, pingEvery)
		if _, err := ping.Ask(round, c, struct{}{}); !errors.Is(err, ErrGone) {
			missed = 0
		} else if missed++; missed == pingsMissed {
			cancel()
			return ErrGone
		}
		<-round.Done()
		cancel()
	}
	return ctx.Err()
}
