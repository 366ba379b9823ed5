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

func queueConsumer(queue int) string { return "queue" + strconv.Itoa(queue) }

func (c *Conn) queueSubject(queue int) string { return c.subject("tasks." + strconv.Itoa(queue)) }

// AddQueue makes the consumer from which workers pull one queue.
func (b *Broker) AddQueue(ctx context.Context, queue int) error {
	return b.failed(b.manage(ctx, func(ctx context.Context) error {
		_, err := b.js.CreateConsumer(ctx, b.stream(tasksStream), jetstream.ConsumerConfig{
			Durable: queueConsumer(queue), FilterSubject: b.queueSubject(queue), AckPolicy: jetstream.AckExplicitPolicy,
			// Longer than the worker timeout: heartbeats find most losses first.
			AckWait: b.access.Timeout + 2*b.access.Beat(),
			// The ledger is the bound on these.
			MaxAckPending: -1, MaxWaiting: math.MaxInt32,
			// No later start uses this consumer, and its state on disk costs much CPU.
			MemoryStorage: b.server != nil,
		})
		return err
	}))
}

// DeleteQueue deletes a queue's consumer, and what lost workers left unacknowledged there.
func (b *Broker) DeleteQueue(ctx context.Context, queue int) error {
	return b.failed(b.manage(ctx, func(ctx context.Context) error {
		stream, err := b.js.Stream(ctx, b.stream(tasksStream))
		if err != nil {
			return err
		}
		if err := stream.DeleteConsumer(ctx, queueConsumer(queue)); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
		return stream.Purge(ctx, jetstream.WithPurgeSubject(b.queueSubject(queue)))
	}))
}

// Publish puts assignments in the task stream, each in its queue, and waits until all are
// confirmed.
func (b *Broker) Publish(ctx context.Context, assignments []schema.Packed) error {
	messages := make([]*nats.Msg, len(assignments))
	for i, a := range assignments {
		messages[i] = &nats.Msg{Subject: b.queueSubject(a.Queue), Data: a.Data}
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
	return b.failed(err)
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
