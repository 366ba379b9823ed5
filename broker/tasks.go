package broker

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"salvo/schema"
)

func classConsumer(class int) string { return "class" + strconv.Itoa(class) }

func (c *Conn) classSubject(class int) string { return c.subject("tasks." + strconv.Itoa(class)) }

// AddClass makes the consumer from which all workers pull one resource class.
func (b *Broker) AddClass(ctx context.Context, class int) error {
	err := b.manage(ctx, func(ctx context.Context) error {
		_, err := b.js.CreateConsumer(ctx, b.stream(tasksStream), jetstream.ConsumerConfig{
			Durable: classConsumer(class), FilterSubject: b.classSubject(class), AckPolicy: jetstream.AckExplicitPolicy,
			// Longer than the worker timeout: heartbeats find most losses first.
			AckWait: b.access.Timeout + 2*b.access.Beat(),
			// The producer's window is the bound on these.
			MaxAckPending: -1, MaxWaiting: math.MaxInt32,
			// No later start uses this consumer, and its state on disk costs much CPU.
			MemoryStorage: b.server != nil,
		})
		return err
	})
	if err != nil {
		return b.failed(err)
	}
	return nil
}

// Publish puts assignments in the task stream, each under the class that
// classOf gives, and waits until all are confirmed.
func (b *Broker) Publish(ctx context.Context, assignments []schema.Assignment, classOf func(schema.Resources) int) error {
	messages := make([]*nats.Msg, len(assignments))
	for i := range assignments {
		a := &assignments[i]
		data, err := a.MarshalBinary()
		if err != nil {
			return err
		}
		messages[i] = &nats.Msg{Subject: b.classSubject(classOf(a.Tasks[0].Resources)), Data: data}
		if b.server == nil {
			// Only across a network can a confirmation be lost, and a message be sent twice.
			messages[i].Header = nats.Header{jetstream.MsgIDHeader: {strconv.FormatUint(a.ID, 10)}}
		}
	}
	var err error
	if b.server != nil {
		_, err = b.publish(ctx, messages)
	} else {
		// Well inside the two minutes for which a stream remembers message ids.
		ctx, cancel := context.WithTimeout(ctx, 90*time.Second)
		defer cancel()
		err = b.persist(ctx, apiTimeout, func(ctx context.Context) (err error) {
			messages, err = b.publish(ctx, messages)
			return err
		})
	}
	if err != nil {
		return b.failed(err)
	}
	return nil
}

// publish returns the messages that are not known to be stored.
func (b *Broker) publish(ctx context.Context, messages []*nats.Msg) ([]*nats.Msg, error) {
	futures := make([]jetstream.PubAckFuture, len(messages))
	for i, msg := range messages {
		var err error
		fresh := &nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}
		if futures[i], err = b.js.PublishMsgAsync(fresh); err != nil {
			return messages, err
		}
	}
	for i, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return messages[i:], err
		case <-ctx.Done():
			return messages[i:], errors.Join(errors.New("a publish was not confirmed"), ctx.Err())
		}
	}
	return nil, nil
}
