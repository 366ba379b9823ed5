package broker

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"salvo/schema"
)

func (c *Conn) gangSubject(worker string) string { return c.subject("gang." + worker) }

// OnGangCall answers the calls that are made to a worker, each in a goroutine of its own.
func (c *Conn) OnGangCall(worker string, answer func(schema.GangCall) schema.GangAnswer) error {
	_, err := c.subscribe(c.gangSubject(worker), func(msg *nats.Msg) {
		go func() {
			var call schema.GangCall
			if msgpack.Unmarshal(msg.Data, &call) != nil {
				return
			}
			if data, err := msgpack.Marshal(answer(call)); err == nil {
				_ = msg.Respond(data) // the caller asks again
			}
		}()
	})
	return err
}

// CallWorker waits for another worker's answer.
func (c *Conn) CallWorker(ctx context.Context, worker string, call schema.GangCall) (answer schema.GangAnswer, err error) {
	data, err := msgpack.Marshal(call)
	if err != nil {
		return answer, err
	}
	if len(data) > c.MaxMessage() {
		return answer, refusal("the command and its environment are larger than the NATS server takes in one message")
	}
	msg, err := c.nats.RequestWithContext(ctx, c.gangSubject(worker), data)
	if err == nil {
		err = msgpack.Unmarshal(msg.Data, &answer)
	}
	return answer, err
}
