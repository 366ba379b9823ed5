package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"salvo/schema"
)

func (r *Roster) ordersFor(m *member) schema.Orders {
	orders := r.orders
	if h := r.hosts[m.Host]; r.paused || h.paused || h.standing != trusted {
		orders.Mode = max(orders.Mode, schema.Hold)
	}
	if n := r.nodes[m.node]; n != nil && n.released || m.retired {
		orders.Mode, orders.Retired = max(orders.Mode, schema.Drain), m.retired
	}
	if orders.Peers = r.active; m.State == schema.WorkerActive {
		orders.Peers--
	}
	for _, q := range m.queues {
		orders.Queues = append(orders.Queues, q.toldTo(m))
	}
	if !r.deadline.IsZero() {
		orders.TimeLeft = max(time.Until(r.deadline), 1)
	}
	r.config.Ledger.Orders(m.ID, &orders)
	m.held = orders.Gang.Hold != 0
	m.inGang = m.inGang || m.held
	return orders
}

// order changes what workers are to do, and has them ask at once.
func (r *Roster) order(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.config.Nudge()
}

// SetDeadline has workers start no task whose maxtime reaches past it.
func (r *Roster) SetDeadline(deadline time.Time) {
	r.order(func() {
		r.deadline = deadline
		r.refresh()
	})
}

// Dismiss has every worker leave, in a mode from Drain on. A grace of 0 keeps
// the job's.
func (r *Roster) Dismiss(mode schema.Mode, grace time.Duration) {
	r.order(func() {
		r.orders.Version++
		if r.orders.Mode = max(r.orders.Mode, mode); grace > 0 {
			r.orders.Grace = grace
		}
	})
}

// Pause has the workers on some hosts, or with none named all, start no more
// tasks, or start them again. To unpause a host also takes it off the bench.
func (r *Roster) Pause(names []string, paused bool) (err error) {
	r.order(func() {
		var hosts []*host
		if hosts, err = r.hostsNamed(names); err != nil {
			return
		}
		if len(names) == 0 {
			if r.paused = paused; !paused {
				hosts = slices.Collect(maps.Values(r.hosts))
			}
		}
		for _, h := range hosts {
			if h.paused = paused; !paused && len(names) > 0 {
				h.release()
			}
		}
		r.orders.Version++
		r.refresh()
	})
	return err
}

// hostsNamed takes a host's full name or its first label.
func (r *Roster) hostsNamed(names []string) (hosts []*host, err error) {
	for _, name := range names {
		found := len(hosts)
		for full, h := range r.hosts {
			if full == name || strings.HasPrefix(full, name+".") {
				hosts = append(hosts, h)
			}
		}
		if len(hosts) == found {
			return nil, fmt.Errorf("no worker is on host %q: salvo nodes lists them", name)
		}
	}
	return hosts, nil
}
