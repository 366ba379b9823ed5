package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"salvo/schema"
)

// Call is a question of type Q that a coordinator answers with an A.
type Call[Q, A any] struct {
	name string
}

// The calls that a coordinator answers.
var (
	Terms     = Call[schema.Hello, schema.Terms]{"terms"}
	Heartbeat = Call[schema.Heartbeat, schema.Orders]{"heartbeat"}
	Claim     = Call[schema.Claim, struct{}]{"claim"}
	Store     = Call[schema.Chunk, int64]{"store"} // answers with the place of the chunk
	Add       = Call[schema.Batch, schema.Receipt]{"add"}
	Steer     = Call[schema.Request, schema.Answer]{"steer"}
	Describe  = Call[struct{}, schema.Run]{"describe"}
)

// ErrRefused marks an error that the coordinator gave as its answer. After any
// other, the question may or may not have reached it.
var ErrRefused = errors.New("refused")

type refusal string

func (r refusal) Error() string      { return string(r) }
func (refusal) Is(target error) bool { return target == ErrRefused }

type reply[A any] struct {
	Answer  A
	Refusal string
}

// Ask waits for the coordinator's answer.
func (call Call[Q, A]) Ask(ctx context.Context, c *Conn, question Q) (A, error) {
	var r reply[A]
	data, err := msgpack.Marshal(question)
	if err != nil {
		return r.Answer, err
	}
	msg, err := c.nats.RequestWithContext(ctx, c.subject(call.name), data)
	switch {
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrConnectionClosed):
		err = ErrGone
	case errors.Is(err, nats.ErrMaxPayload):
		err = refusal(fmt.Sprintf("%d bytes are more than the NATS server takes in one message", len(data)))
	case err == nil:
		if err = msgpack.Unmarshal(msg.Data, &r); r.Refusal != "" {
			err = refusal(r.Refusal)
		}
	}
	return r.Answer, err
}

// Tell sends the question and wants no answer.
func (call Call[Q, A]) Tell(c *Conn, question Q) error {
	data, err := msgpack.Marshal(question)
	if err != nil {
		return err
	}
	return c.nats.Publish(c.subject(call.name), data)
}

// Serve answers the call, one question at a time, until the broker closes.
func (call Call[Q, A]) Serve(b *Broker, answer func(Q) (A, error)) error {
	_, err := b.nats.Subscribe(b.subject(call.name), func(msg *nats.Msg) {
		b.serving.RLock()
		defer b.serving.RUnlock()
		if b.closed {
			return
		}
		var question Q
		var r reply[A]
		err := msgpack.Unmarshal(msg.Data, &question)
		if err == nil {
			r.Answer, err = answer(question)
		}
		if err != nil {
			r.Refusal = err.Error()
		}
		if msg.Reply == "" {
			return
		}
		data, err := msgpack.Marshal(r)
		if err = errors.Join(err, msg.Respond(data)); err != nil {
			b.log.Warn("answer lost", "call", call.name, "error", err)
		}
	})
	return err
}

const nudgeSubject = "nudge"

// Nudge asks every worker for a heartbeat now, because its orders have changed.
func (b *Broker) Nudge() {
	_ = b.nats.Publish(b.subject(nudgeSubject), nil) // the next heartbeat comes anyway
}

// OnNudge calls nudged at each Nudge.
func (c *Conn) OnNudge(nudged func()) error {
	_, err := c.nats.Subscribe(c.subject(nudgeSubject), func(*nats.Msg) { nudged() })
	return err
}
