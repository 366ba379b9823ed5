package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"
)

const (
	// nextAddressAfter is the head start that each address has over the next.
	nextAddressAfter = 200 * time.Millisecond
	connectTimeout   = 30 * time.Second
	retryEvery       = 100 * time.Millisecond
)

// ErrGone means that nobody answers for this start of the job.
var ErrGone = errors.New("the job's coordinator is gone")

// ErrSecret means that the job's server did not let a client in.
var ErrSecret = errors.New("it refused this secret: each start has a new one, so copy its access file again")

// ErrLoopback means that the job is on another host, and listens only there.
var ErrLoopback = errors.New("it takes connections from its own host alone: start it with --listen all")

// Conn is a connection to one start of a job. It is safe for concurrent use.
type Conn struct {
	access Access
	nats   *nats.Conn
	js     jetstream.JetStream
	open   context.Context // done once the connection has closed for good
}

// Dial connects through the first of the job's addresses that answers.
func Dial(ctx context.Context, access Access) (*Conn, error) {
	if access.Site != nil {
		return connect(ctx, access, strings.Join(access.URLs, ","))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn *Conn
		err  error
	}
	attempts := make(chan attempt)
	var failures []error
	for urls, pending := access.candidates(), 0; len(urls)+pending > 0; {
		var next <-chan time.Time
		if len(urls) > 0 {
			go func(url string) {
				conn, err := connect(ctx, access, url)
				select {
				case attempts <- attempt{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}(urls[0])
			urls, pending, next = urls[1:], pending+1, time.After(nextAddressAfter)
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			failures, pending = append(failures, a.err), pending-1
		case <-next:
		case <-ctx.Done():
			return nil, fmt.Errorf("reach the job on %s: %w", access.Host, errors.Join(append(failures, ctx.Err())...))
		}
	}
	if len(failures) == 0 {
		return nil, fmt.Errorf("reach the job on %s: %w", access.Host, ErrLoopback)
	}
	return nil, fmt.Errorf("reach the job on %s: %w", access.Host, errors.Join(failures...))
}

// candidates leaves out loopback addresses, unless this is the job's own host.
func (a Access) candidates() []string {
	if host, _ := os.Hostname(); host == a.Host {
		return a.URLs
	}
	var urls []string
	for _, text := range a.URLs {
		if u, err := url.Parse(text); err == nil {
			if addr, err := netip.ParseAddr(u.Hostname()); err == nil && addr.IsLoopback() {
				continue
			}
		}
		urls = append(urls, text)
	}
	return urls
}

func connect(ctx context.Context, access Access, url string, extra ...nats.Option) (*Conn, error) {
	open, closed := context.WithCancel(context.Background())
	dialer := &dialer{ctx: ctx, silence: access.Lease()}
	options, err := access.options()
	if err != nil {
		closed()
		return nil, err
	}
	options = append(options,
		nats.Name("salvo"), nats.Timeout(connectTimeout), nats.SetCustomDialer(dialer), nats.SkipHostLookup(),
		nats.ClosedHandler(func(*nats.Conn) { closed() }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints; callers see their own errors
	)
	if access.Site != nil {
		dialer.ctx = open // it dials again after a failover
	}
	nc, err := nats.Connect(url, append(options, extra...)...)
	if err != nil {
		closed()
		if errors.Is(err, nats.ErrNoServers) && access.Site == nil {
			err = ErrGone // how nats.go reports a refused connection
		} else if loginRefused(err) && access.Site == nil {
			err = ErrSecret
		}
		return nil, err
	}
	js, err := jetstream.New(nc, jetstream.WithPublishAsyncMaxPending(math.MaxInt32))
	if err == nil && access.Site != nil {
		// A site's servers outlive a coordinator that is killed, so its workers must be told.
		_, err = nc.Subscribe(access.endedSubject(), func(*nats.Msg) { nc.Close() })
	}
	if err != nil {
		nc.Close()
		return nil, err
	}
	return &Conn{access: access, nats: nc, js: js, open: open}, nil
}

// loginRefused goes by the server's words, which are all that nats.go passes on.
func loginRefused(err error) bool {
	return strings.Contains(strings.ToLower(err.Error()), nats.AUTHORIZATION_ERR)
}

// endedSubject is where a later start tells this one that it is over.
func (a Access) endedSubject() string { return "salvo." + a.Job + "." + a.Start + ".ended" }

func (a Access) options() ([]nats.Option, error) {
	if a.Site == nil {
		// A coordinator that starts anew has a new secret, so there is nothing to
		// reconnect to. One that is only suspended answers no ping.
		return []nats.Option{
			nats.Secure(trusting(a.Certificate)), nats.Token(a.Secret),
			nats.NoReconnect(), nats.PingInterval(0), nats.FlusherTimeout(0),
		}, nil
	}
	options := []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(retryEvery), nats.ReconnectJitter(retryEvery, retryEvery)}
	if a.Site.Credentials != "" {
		options = append(options, nats.UserCredentials(a.Site.Credentials))
	}
	if a.Site.CA != "" {
		options = append(options, nats.RootCAs(a.Site.CA))
	}
	if a.Site.Certificate != "" {
		options = append(options, nats.ClientCert(a.Site.Certificate, a.Site.Key))
	}
	if a.Site.NKey == "" {
		return options, nil
	}
	nkey, err := nats.NkeyOptionFromSeed(a.Site.NKey)
	return append(options, nkey), err
}

// dialer makes connections that break when the peer's kernel falls silent.
// That tells a cut network from a peer that is suspended, whose kernel still
// acknowledges; see TCP_USER_TIMEOUT in tcp(7).
type dialer struct {
	ctx     context.Context
	silence time.Duration
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	inner := net.Dialer{Timeout: connectTimeout, Control: func(_, _ string, raw syscall.RawConn) error {
		var err error
		return errors.Join(raw.Control(func(fd uintptr) {
			err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(min(d.silence.Milliseconds(), math.MaxInt32)))
		}), err)
	}}
	return inner.DialContext(d.ctx, network, address)
}

// Closed is closed once the connection has ended for good.
func (c *Conn) Closed() <-chan struct{} { return c.open.Done() }

// Connected is false while a site's servers are out of reach.
func (c *Conn) Connected() bool { return c.nats.IsConnected() }

// OnDropped has dropped called when nats.go throws messages away, because they came faster
// than a subscription took them. It replaces the function of an earlier call.
func (c *Conn) OnDropped(dropped func(error)) {
	c.nats.SetErrorHandler(func(_ *nats.Conn, sub *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrSlowConsumer) && sub != nil {
			dropped(fmt.Errorf("%s: %w", sub.Subject, err))
		}
	})
}

// subscribe has handle called with each message to a subject, one at a time. None is dropped
// however many wait, so the senders must be few or each must wait for an answer.
func (c *Conn) subscribe(subject string, handle nats.MsgHandler) (*nats.Subscription, error) {
	sub, err := c.nats.Subscribe(subject, handle)
	if err != nil {
		return nil, err
	}
	return sub, sub.SetPendingLimits(-1, -1)
}

// MaxMessage is the size in bytes past which the server refuses a message.
func (c *Conn) MaxMessage() int { return int(c.nats.MaxPayload()) }

// Close sends what is buffered, and ends the connection.
func (c *Conn) Close() { c.nats.Close() }

func (c *Conn) subject(name string) string {
	return "salvo." + c.access.Job + "." + c.access.Start + "." + name
}

// persist calls try, with a time limit, until it succeeds, ctx is done or the
// connection has closed. It rides out a cluster's choice of a new leader.
func (c *Conn) persist(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, limit)
		err := try(attempt)
		cancel()
		if err == nil || errors.Is(err, nats.ErrMaxPayload) {
			return err
		}
		if c.access.Site == nil {
			limit = min(2*limit, 24*time.Hour) // the embedded server is only slow, and repeats would slow it further
		}
		select {
		case <-ctx.Done():
			return err
		case <-c.Closed():
			return err
		case <-time.After(retryEvery):
		}
	}
}
