package broker

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// recallWait is how long a request waits for assignments that the consumer has not counted yet.
	recallWait  = 10 * time.Millisecond
	recallBatch = 256
)

// Recall takes up to count assignments back out of a queue, and returns their ids. It pulls
// them as a worker would, so each goes either to a worker or here, and never to both. One that
// had gone to a worker before, which failed to renew it, is listed as redelivered.
func (b *Broker) Recall(ctx context.Context, queue, count int) (drawn, redelivered []uint64, err error) {
	inbox, err := b.nats.SubscribeSync(b.nats.NewInbox())
	if err != nil {
		return nil, nil, b.failed(err)
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a connection that has closed
	if b.server == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, apiTimeout) // a failover leaves a request unanswered
		defer cancel()
	}
	for asked, got, wait := 0, 0, recallWait; count > 0; {
		if asked == got {
			asked, got = b.pullable(min(count, recallBatch)), 0
			request, _ := json.Marshal(server.JSApiConsumerGetNextRequest{Batch: asked, Expires: wait, NoWait: true}) // plain numbers
			if err := b.nats.PublishRequest(b.pullSubject(queue), inbox.Subject, request); err != nil {
				return drawn, redelivered, b.failed(err)
			}
		}
		msg, err := inbox.NextMsgWithContext(ctx)
		switch {
		case err != nil && (b.server == nil || errors.Is(err, context.Canceled)):
			return drawn, redelivered, nil // what is left stays in the stream, and what went missing comes again
		case err != nil:
			return drawn, redelivered, b.failed(err)
		case msg.Reply == "" && got == 0 && wait == 0:
			return drawn, redelivered, nil
		case msg.Reply == "":
			// A busy server lets a request run out of time while assignments are left. Only one
			// without a time limit tells that there are none.
			if asked = got; got == 0 {
				wait = 0
			}
			continue
		}
		d, err := b.delivery(msg)
		if err != nil {
			return drawn, redelivered, b.failed(err)
		}
		if got++; d.Again {
			redelivered = append(redelivered, d.ID)
		} else {
			drawn, count = append(drawn, d.ID), count-1
		}
		d.Ack()
	}
	return drawn, redelivered, nil
}
