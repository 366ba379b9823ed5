package main

import (
	"bufio"
	"context"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// roundTrip returns the tasks a second of the plain design: one JetStream message
// for each task and for each result, each acknowledged, and a synced log. It has
// every advantage that keeps it so: one process, no TLS, deep pipelines, and
// consumers in memory.
func roundTrip(n int) float64 {
	store := must(os.MkdirTemp(".", "store"))
	defer os.RemoveAll(store)
	s := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: store, NoSigs: true}))
	s.Start()
	defer s.WaitForShutdown()
	defer s.Shutdown()
	await(func() bool { return s.ReadyForConnections(time.Second) })
	connect := func() jetstream.JetStream {
		return must(jetstream.New(must(nats.Connect(s.ClientURL(), nats.NoReconnect())), jetstream.WithPublishAsyncMaxPending(1<<16)))
	}
	ctx, coordinator, worker := context.Background(), connect(), connect()
	defer coordinator.Conn().Close()
	defer worker.Conn().Close()
	consume := func(js jetstream.JetStream, name string, handle jetstream.MessageHandler) jetstream.ConsumeContext {
		stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage}))
		consumer := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: name, MaxAckPending: -1, MemoryStorage: true}))
		return must(consumer.Consume(handle, jetstream.PullMaxMessages(2000)))
	}

	const window = 8192
	room, results := make(chan struct{}, window), make(chan jetstream.Msg, window)
	type running struct {
		task   jetstream.Msg
		result jetstream.PubAckFuture
	}
	unconfirmed := make(chan running, window)
	defer consume(coordinator, "results", func(m jetstream.Msg) { results <- m }).Stop()
	defer consume(worker, "tasks", func(m jetstream.Msg) { unconfirmed <- running{m, must(worker.PublishAsync("results", m.Data()))} }).Stop()

	began := time.Now()
	var group sync.WaitGroup
	group.Go(func() {
		for i := range n {
			room <- struct{}{}
			must(coordinator.PublishAsync("tasks", []byte(echo(i))))
		}
	})
	group.Go(func() {
		for range n {
			r := <-unconfirmed
			<-r.result.Ok()
			check(r.task.Ack())
		}
	})
	collect(n, store+"/log", results, room)
	group.Wait()
	return float64(n) / time.Since(began).Seconds()
}

// collect logs results, syncing once for all that have come.
func collect(n int, path string, results <-chan jetstream.Msg, room <-chan struct{}) {
	file := must(os.Create(path))
	defer file.Close()
	for log := bufio.NewWriter(file); n > 0; {
		group := []jetstream.Msg{<-results}
		for len(results) > 0 {
			group = append(group, <-results)
		}
		for _, m := range group {
			must(log.Write(append(m.Data(), '\n')))
		}
		check(log.Flush())
		check(file.Sync())
		for _, m := range group {
			check(m.Ack())
			<-room
		}
		n -= len(group)
	}
}
