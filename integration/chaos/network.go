package main

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// setLink brings a loopback device or one of its aliases up or down. An alias
// that is down has no address, so its packets vanish and TCP hears nothing.
func setLink(device string, address netip.Addr, up bool) error {
	request, err := unix.NewIfreq(device)
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	flags := uint16(unix.IFF_LOOPBACK)
	if up {
		flags |= unix.IFF_UP
		err = errors.Join(request.SetInet4Addr(address.AsSlice()), unix.IoctlIfreq(socket, unix.SIOCSIFADDR, request))
	}
	request.SetUint16(flags)
	return errors.Join(err, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

// relay stands between one worker and the broker, like a firewall.
type relay struct {
	net.Listener
	stalled atomic.Bool // it holds all bytes back

	mu    sync.Mutex
	conns map[net.Conn]bool
}

func newRelay(servers []string) (*relay, error) {
	listener, err := net.Listen("tcp4", ":0") // of the round's own network
	if err != nil {
		return nil, err
	}
	r := &relay{Listener: listener, conns: map[net.Conn]bool{}}
	go func() {
		for turn := 0; ; turn++ {
			worker, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(worker, servers[turn%len(servers)])
		}
	}()
	return r, nil
}

func (r *relay) carry(worker net.Conn, address string) {
	defer worker.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	r.mu.Lock()
	r.conns[worker] = true
	r.mu.Unlock()
	go r.pass(broker, worker)
	r.pass(worker, broker)
	r.mu.Lock()
	delete(r.conns, worker)
	r.mu.Unlock()
}

func (r *relay) pass(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buf := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buf)
		for r.stalled.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if _, err := to.Write(buf[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (r *relay) inUse() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.conns) > 0
}

// reset drops the connections, with whatever is on its way.
func (r *relay) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for conn := range r.conns {
		conn.Close()
	}
}
