package broker

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"salvo/schema"
)

// WorkerCall is a question of type Q that one worker answers with an A, which must fit in a message.
type WorkerCall[Q, A any] struct{ name string }

// The calls that a worker answers: for the first worker of its gang, and for views.
var (
	Gang     = WorkerCall[schema.GangCall, schema.GangAnswer]{"gang"}
	Activity = WorkerCall[schema.ActivityQuery, schema.Activity]{"activity"}
	Peek     = WorkerCall[schema.Peek, schema.Piece]{"peek"}
)

// Serve answers the call for a worker until the connection closes, each question in a goroutine of its own.
func (call WorkerCall[Q, A]) Serve(c *Conn, worker string, answer func(Q) A) error {
	_, err := c.subscribe(c.subject(call.name+"."+worker), func(msg *nats.Msg) {
		go func() {
			var question Q
			if msgpack.Unmarshal(msg.Data, &question) != nil {
				return
			}
			if data, err := msgpack.Marshal(answer(question)); err == nil {
				_ = msg.Respond(data) // the asker asks again, or takes the worker for silent
			}
		}()
	})
	return err
}

// Ask waits for a worker's answer.
func (call WorkerCall[Q, A]) Ask(ctx context.Context, c *Conn, worker string, question Q) (answer A, err error) {
	data, err := msgpack.Marshal(question)
	if err != nil {
		return answer, err
	}
	if len(data) > c.MaxMessage() {
		return answer, refusal("what a worker was to be sent is larger than the NATS server takes in one message")
	}
	msg, err := c.nats.RequestWithContext(ctx, c.subject(call.name+"."+worker), data)
	if err != nil {
		return answer, err
	}
	err = msgpack.Unmarshal(msg.Data, &answer)
	return answer, err
}
