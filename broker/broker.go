package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	tasksStream   = "TASKS"
	resultsStream = "RESULTS"
	// apiTimeout is how long one request to a site's cluster may take before it is sent again.
	apiTimeout = 3 * time.Second
)

// Config says where a job's streams are to live.
type Config struct {
	Job     string        // letters and digits that tell the job from all others
	Holder  string        // of the job directory's lock
	Timeout time.Duration // the worker timeout
	Log     *slog.Logger

	// For the embedded server:
	Store  string // JetStream's folder
	Listen string // an address or interface, with or without a port, or ListenAll; loopback if empty

	// For a site's own cluster, if URLs is set:
	URLs []string
	Site Site
}

// Broker is the coordinator's hold on a job's streams.
type Broker struct {
	*Conn
	server    *embedded // nil on a site's cluster
	collector jetstream.Consumer
	store     string
	log       *slog.Logger

	unreachable time.Time // since when a site's servers are

	mu        sync.Mutex
	closed    bool
	answering sync.WaitGroup // calls
	long      longAnswers
}

// Open starts the embedded server, or connects to a site's, and makes the
// streams of a new start. Those of earlier starts are left for Salvage.
func Open(ctx context.Context, config Config) (*Broker, error) {
	b, err := open(ctx, config)
	if _, stored := errors.AsType[storeError](err); !stored || ctx.Err() != nil {
		return b, err
	}
	// The store holds nothing that cannot be done again, so a damaged one is dropped.
	config.Log.Warn("starting with an empty store", "error", err)
	if removeErr := os.RemoveAll(config.Store); removeErr != nil {
		return nil, err
	}
	return open(ctx, config)
}

func open(ctx context.Context, config Config) (*Broker, error) {
	host, _ := os.Hostname()
	access := Access{Host: host, Job: config.Job, Start: rand.Text()[:8], Holder: config.Holder, Timeout: config.Timeout}
	b := &Broker{store: config.Store, log: config.Log}
	var err error
	if len(config.URLs) > 0 {
		access.URLs, access.Site = config.URLs, &config.Site
		if b.Conn, err = Dial(ctx, access); err != nil {
			if loginRefused(err) {
				err = fmt.Errorf("%w (a login goes in NATS_USER and NATS_PASSWORD, NATS_TOKEN, or --nats-creds)", err)
			}
			return nil, fmt.Errorf("connect to the NATS cluster: %w", err)
		}
	} else {
		if b.server, err = embed(config, &access); err != nil {
			return nil, err
		}
		unencrypted := func(o *nats.Options) error { o.Secure, o.TLSConfig = false, nil; return nil }
		if b.Conn, err = connect(ctx, access, "", nats.InProcessServer(b.server), unencrypted); err != nil {
			b.server.stop()
			return nil, err
		}
	}
	b.OnDropped(func(err error) { config.Log.Error("messages were dropped", "error", err) })
	if err = b.makeStream(ctx, tasksStream, "tasks.*"); err == nil {
		err = b.makeStream(ctx, resultsStream, "results")
	}
	if err == nil {
		err = b.makeCollector(ctx)
	}
	if err == nil {
		err = errors.Join(page.Serve(b, b.long.page), ping.Serve(b, func(struct{}) (struct{}, error) { return struct{}{}, nil }))
	}
	if err != nil {
		if b.server != nil {
			err = b.server.log.explain(err)
		}
		b.Close()
		return nil, b.failed(err)
	}
	return b, nil
}

// Access returns what workers and clients need to connect.
func (b *Broker) Access() Access { return b.access }

func streamPrefix(job string) string { return "SALVO_" + job + "_" }

func (c *Conn) stream(kind string) string {
	return streamPrefix(c.access.Job) + c.access.Start + "_" + kind
}

func (b *Broker) makeStream(ctx context.Context, kind, subject string) error {
	config := jetstream.StreamConfig{
		Name: b.stream(kind), Subjects: []string{b.subject(subject)},
		// Under any other retention, kill -9 can lose confirmed acknowledgements.
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage,
	}
	if kind == tasksStream && b.server != nil {
		config.Storage = jetstream.MemoryStorage // no later start reads it
	}
	if site := b.access.Site; site != nil {
		if config.Replicas = site.Replicas; site.Replicas == 0 && b.nats.ConnectedClusterName() != "" {
			config.Replicas = 3
		}
	}
	return b.manage(ctx, func(ctx context.Context) error {
		_, err := b.js.CreateStream(ctx, config)
		return err
	})
}

// manage makes one request of JetStream's API.
func (b *Broker) manage(ctx context.Context, request func(context.Context) error) error {
	if b.server != nil {
		// nats.go would set 5 s, which a suspended process outlasts.
		ctx, cancel := context.WithTimeout(ctx, 24*time.Hour)
		defer cancel()
		return request(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var final error
	err := b.persist(ctx, apiTimeout, func(ctx context.Context) error {
		err := request(ctx)
		if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode != errCodeClusterBusy && api.ErrorCode != errCodeNoPeers {
			final, err = err, nil
		}
		return err
	})
	return errors.Join(err, final)
}

// What a cluster answers while it has no leader, or too few servers up.
const (
	errCodeClusterBusy jetstream.ErrorCode = 10008
	errCodeNoPeers     jetstream.ErrorCode = 10005
)

// Forget ends the workers and deletes the streams that another job, which was
// killed and will not be resumed, has left on a site's cluster.
func (b *Broker) Forget(ctx context.Context, job string) error {
	if b.server != nil {
		return nil
	}
	names, err := b.streams(ctx, job)
	b.dismiss(job, names)
	for _, name := range names {
		err = errors.Join(err, b.deleteStream(ctx, name))
	}
	return err
}

// dismiss ends the connections to the starts that these streams are of.
func (b *Broker) dismiss(job string, streams []string) {
	for _, name := range streams {
		start, _, _ := strings.Cut(strings.TrimPrefix(name, streamPrefix(job)), "_")
		_ = b.nats.Publish(Access{Job: job, Start: start}.endedSubject(), nil) // unheard, workers leave a few seconds later
	}
}

// streams lists the streams of all starts of a job.
func (b *Broker) streams(ctx context.Context, job string) (names []string, err error) {
	err = b.manage(ctx, func(ctx context.Context) error {
		names = nil
		list := b.js.StreamNames(ctx, jetstream.WithStreamListSubject("salvo."+job+".>"))
		for name := range list.Name() {
			if strings.HasPrefix(name, streamPrefix(job)) {
				names = append(names, name)
			}
		}
		return list.Err()
	})
	return names, err
}

func (b *Broker) deleteStream(ctx context.Context, name string) error {
	err := b.manage(ctx, func(ctx context.Context) error { return b.js.DeleteStream(ctx, name) })
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// Check fails once the embedded server can no longer store messages, or a site's
// have been out of reach for so long that the workers have given up. Call it every
// second or so, from one goroutine.
func (b *Broker) Check() error {
	if b.server == nil {
		switch {
		case b.Connected():
			b.unreachable = time.Time{}
		case b.unreachable.IsZero():
			b.unreachable = time.Now()
		case time.Since(b.unreachable) > b.access.Lease():
			return errors.New("the NATS cluster is out of reach")
		}
		return nil
	}
	return b.failed(b.server.check(b.stream(resultsStream)))
}

func (b *Broker) failed(err error) error {
	if err == nil {
		return nil
	} else if b.server == nil {
		return fmt.Errorf("the NATS cluster: %w", err)
	}
	return storeError{b.store, withDiskFault(b.store, err)}
}

// storeError is a fault of the embedded server's files.
type storeError struct {
	store string
	err   error
}

func (e storeError) Error() string { return fmt.Sprintf("the store in %s: %v", e.store, e.err) }
func (e storeError) Unwrap() error { return e.err }

// Close waits for the calls being answered, and stops the embedded server,
// whose files stay. On a site's cluster it deletes this start's streams.
func (b *Broker) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.answering.Wait()
	if b.server != nil {
		b.dropConsumers()
		_ = b.nats.FlushTimeout(time.Second) // so that the last answers go out
		b.Conn.Close()
		b.server.stop()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	for _, kind := range []string{tasksStream, resultsStream} {
		if !b.Connected() {
			cancel()
		}
		if err := b.deleteStream(ctx, b.stream(kind)); err != nil {
			b.log.Warn("stream left for the next start to delete", "stream", b.stream(kind), "error", err)
		}
	}
	b.Conn.Close()
}

// dropConsumers spares the embedded server the 50 ms for which it would sleep as
// it stops, if any pull request is open. A work queue keeps its messages.
func (b *Broker) dropConsumers() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, kind := range []string{tasksStream, resultsStream} {
		if stream, err := b.js.Stream(ctx, b.stream(kind)); err == nil {
			for name := range stream.ConsumerNames(ctx).Name() {
				_ = stream.DeleteConsumer(ctx, name) // it goes with the server anyway
			}
		}
	}
}
