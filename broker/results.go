package broker

import (
	"context"
	"encoding"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"salvo/schema"
)

// reportBuffer bounds, in bytes, the reports fetched ahead of the collector.
const reportBuffer = 2 * maxPayload

// Report puts a schema.Report or a schema.Draft in the result stream and waits for its
// confirmation. It may get there twice.
func (c *Conn) Report(ctx context.Context, report encoding.BinaryMarshaler) error {
	data, err := report.MarshalBinary()
	if err != nil {
		return err
	}
	limit := c.access.Timeout
	if c.access.Site != nil {
		limit = apiTimeout
	}
	return c.persist(ctx, limit, func(ctx context.Context) error {
		_, err := c.js.Publish(ctx, c.subject("results"), data)
		return err
	})
}

// Received is a report that stays in the result stream until its Ack. It waits encoded,
// which takes a small part of the memory.
type Received struct {
	msg jetstream.Msg
	log *slog.Logger
}

// Size returns the report's size in bytes.
func (r Received) Size() int { return len(r.msg.Data()) }

// Read decodes the report, into the memory of room if its attempts fit there. One that
// cannot be read is logged, and tells nothing.
func (r Received) Read(room []schema.Attempt) schema.Report {
	report := schema.Report{Attempts: room}
	if err := report.UnmarshalBinary(r.msg.Data()); err != nil {
		r.log.Error("unreadable report", "error", err)
		return schema.Report{}
	}
	return report
}

// Ack says that the report is in the task log, and on disk.
func (r Received) Ack() { _ = r.msg.Ack() } // if this is lost, the report comes again and is dropped

// makeCollector makes the consumer of the result stream. Its settings show the site's bound on pull
// requests, past which the server refuses them.
func (b *Broker) makeCollector(ctx context.Context) error {
	config := jetstream.ConsumerConfig{
		Durable: "collector", AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1,
		AckWait: time.Hour, MemoryStorage: true,
	}
	if b.server == nil {
		config.AckWait, config.MemoryStorage = 2*apiTimeout, false // a failover can lose deliveries
	}
	err := b.manage(ctx, func(ctx context.Context) (err error) {
		b.collector, err = b.js.CreateConsumer(ctx, b.stream(resultsStream), config)
		return err
	})
	if err == nil {
		b.access.MaxPull = b.collector.CachedInfo().Config.MaxRequestBatch
	}
	return err
}

// Reports sends each report to out, in the stream's order, until ctx is done.
func (b *Broker) Reports(ctx context.Context, out chan<- Received) error {
	bytes := max(reportBuffer, 2*b.MaxMessage())
	var buffer jetstream.PullConsumeOpt = jetstream.PullMaxBytes(bytes)
	if b.access.MaxPull > 0 {
		buffer = jetstream.PullMaxMessagesWithBytesLimit(b.access.MaxPull, bytes)
	}
	consuming, err := b.collector.Consume(func(msg jetstream.Msg) {
		select {
		case out <- Received{msg, b.log}:
		case <-ctx.Done():
		}
	}, buffer, jetstream.PullExpiry(2*apiTimeout), jetstream.PullHeartbeat(apiTimeout/2))
	if err != nil {
		return b.failed(err)
	}
	defer consuming.Stop()
	select {
	case <-ctx.Done():
		return nil
	case <-consuming.Closed():
		return b.failed(errors.New("the result stream was deleted"))
	}
}

// Salvage passes to keep the reports that earlier starts left uncollected, then
// calls commit, then deletes those starts' streams. No assignment is read
// from them: the producer publishes anew each task that has no final row, under the
// settings and the task file of today. If only is not empty, the reports of all other starts are dropped.
//
// confirm must fail once the caller has lost the job. The streams that were listed before
// it succeeds are not a later start's, wherever this process is paused.
func (b *Broker) Salvage(ctx context.Context, only string, confirm func() error, keep func(*schema.Report) error, commit func() error) error {
	names, err := b.streams(ctx, b.access.Job)
	if err != nil {
		return b.failed(err)
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, b.stream("")) }); len(names) == 0 {
		return nil
	}
	if err := confirm(); err != nil {
		return err
	}
	b.dismiss(b.access.Job, names)
	for _, name := range names {
		if strings.HasSuffix(name, only+"_"+resultsStream) {
			if err := errors.Join(b.readAll(ctx, name, keep), commit()); err != nil {
				return err
			}
		}
		if err := b.deleteStream(ctx, name); err != nil {
			b.log.Warn("old stream not deleted", "stream", name, "error", err)
		}
	}
	return nil
}

// readAll stops at the first report that it cannot read: those tasks run again.
func (b *Broker) readAll(ctx context.Context, name string, keep func(*schema.Report) error) error {
	stream, err := b.js.Stream(ctx, name)
	for next := uint64(1); err == nil; {
		var msg *jetstream.RawStreamMsg
		var report schema.Report
		if msg, err = stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(">")); err != nil {
			break
		}
		if err = report.UnmarshalBinary(msg.Data); err != nil {
			break
		}
		if err := keep(&report); err != nil {
			return err
		}
		next = msg.Sequence + 1
	}
	if !errors.Is(err, jetstream.ErrMsgNotFound) {
		b.log.Warn("old results not read to their end", "stream", name, "error", err)
	}
	return nil
}
