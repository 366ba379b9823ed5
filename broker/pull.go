package broker

import (
	"cmp"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"salvo/schema"
)

// pullLasts bounds how long a request can draw assignments to a worker that no longer has
// room for them, or that is frozen. It lasts longer by pullPerPeer for each other worker,
// because the server walks all waiting requests whenever one comes or runs out.
const (
	pullLasts   = 2 * time.Second
	pullPerPeer = 5 * time.Millisecond
)

// Delivery is an assignment in a worker's hands.
type Delivery struct {
	schema.Assignment
	Again bool // it was delivered before, so parts of it may have run
	conn  *Conn
	reply string
}

// Renew keeps JetStream from giving the assignment to another worker.
func (d *Delivery) Renew() { d.answer(server.AckProgress) }

var taskLists = sync.Pool{New: func() any { return new([]schema.Task) }}

// Ack takes the assignment out of the stream. Call it only when the result
// stream has confirmed what became of each of its tasks, whose memory then goes
// to a later one.
func (d *Delivery) Ack() {
	d.answer(server.AckAck)
	clear(d.Tasks)
	taskLists.Put(new(d.Tasks[:0]))
	d.Tasks = nil
}

// A lost answer costs only a redelivery, which runs nothing.
// The assignment of a gang comes in a worker's orders, and needs none.
func (d *Delivery) answer(kind []byte) {
	if d.conn != nil {
		_ = d.conn.nats.Publish(d.reply, kind)
	}
}

// Puller pulls one queue through JetStream's pull API. The clients in
// nats.go keep a buffer full; a worker must ask for just what it can start.
type Puller struct {
	conn    *Conn
	request string
	inbox   *nats.Subscription

	mu      sync.Mutex
	awaited int       // assignments asked for and not yet come
	expiry  time.Time // of the last request
}

// Puller calls deliver with each assignment that comes, and with nil when a
// request has run out. An assignment that cannot be read gives an error.
func (c *Conn) Puller(queue int, deliver func(*Delivery, error)) (*Puller, error) {
	p := &Puller{conn: c, request: c.pullSubject(queue)}
	var err error
	p.inbox, err = c.subscribe(c.nats.NewInbox(), func(msg *nats.Msg) {
		if msg.Reply == "" {
			// Other statuses, as during a failover, are left to expire, lest asking again spin.
			if unfilled, err := strconv.Atoi(msg.Header.Get(server.JSPullRequestPendingMsgs)); err == nil {
				p.settle(unfilled)
				deliver(nil, nil)
			}
			return
		}
		p.settle(1)
		deliver(c.delivery(msg))
	})
	return p, err
}

// pullable returns how many of n messages one request may ask for.
func (c *Conn) pullable(n int) int { return min(n, cmp.Or(c.access.MaxPull, n)) }

func (c *Conn) pullSubject(queue int) string {
	return "$JS.API.CONSUMER.MSG.NEXT." + c.stream(tasksStream) + "." + queueConsumer(queue)
}

func (c *Conn) delivery(msg *nats.Msg) (*Delivery, error) {
	d := &Delivery{conn: c, reply: msg.Reply}
	d.Tasks = *taskLists.Get().(*[]schema.Task)
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	d.Again = meta.NumDelivered > 1
	return d, d.UnmarshalBinary(msg.Data)
}

func (p *Puller) settle(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaited = max(0, p.awaited-n)
}

// Want asks for as many assignments as it takes for n to be on their way. The job has
// so many other workers.
func (p *Puller) Want(n, peers int, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.expiry) > pullLasts/2 {
		p.awaited = 0 // a request or its end went missing
	}
	if n = p.conn.pullable(n - p.awaited); n <= 0 {
		return
	}
	lasts := pullLasts + pullPerPeer*time.Duration(peers)
	request, err := json.Marshal(server.JSApiConsumerGetNextRequest{Batch: n, Expires: lasts})
	if err == nil && p.conn.nats.PublishRequest(p.request, p.inbox.Subject, request) == nil {
		p.awaited, p.expiry = p.awaited+n, now.Add(lasts)
	}
}

// Close withdraws the requests. It returns once what was already on its way has
// been delivered, or after a second.
func (p *Puller) Close() {
	drained := p.inbox.StatusChanged(nats.SubscriptionClosed)
	if p.inbox.Drain() != nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(time.Second):
	}
}
