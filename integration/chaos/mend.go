package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// remote is a host whose worker joins through an access file and a relay.
type remote struct {
	name    string
	slots   int
	address netip.Addr

	relay    *relay // nil while no coordinator is up
	worker   *child
	impaired atomic.Bool // by a fault of the network
}

func (h *remote) link(up bool) { try(setLink("lo:"+h.name, h.address, up)) }

func (h *remote) accessFile() string { return "access-" + h.name }

// mend does what a user would: it starts the job again if that has stopped, and
// gives each remote host a worker. It never ends an old one.
func (r *round) mend() {
	if c := r.coordinator; c != nil && c.ended() {
		if code := c.code(); r.closed && code <= 1 && code >= 0 {
			r.finished = true
		} else if code != 3 || !c.said("no workers") {
			r.mishapf("%s ended unprovoked: %v", c.messages, c.ProcessState)
		}
		r.down()
	}
	if r.over() {
		return
	}
	if r.coordinator == nil {
		r.coordinator = r.startCoordinator()
	}
	if access, err := os.ReadFile(jobDir + "/access"); err == nil && !r.up && !bytes.Equal(access, r.access) {
		r.progress.reset()
		r.access, r.up, r.endedBefore = access, true, r.finalRows()
		for _, host := range r.remotes {
			host.connect(access)
		}
	}
	for _, host := range r.remotes {
		if !r.up || host.worker != nil && !host.worker.ended() {
			continue
		}
		// Were the smallest worker the only one to have joined, wide tasks would be unplaceable.
		if host.slots >= localSlots || r.finalRows() > r.endedBefore {
			host.worker = r.start("worker", "--access", host.accessFile(), "--node", host.name, "--slots", strconv.Itoa(host.slots))
		}
	}
}

func (r *round) startCoordinator() *child { return r.startJob(nil) }

// startJob runs or resumes the job. A pipe is always given again, since the last start may not have seen its end.
func (r *round) startJob(output *os.File, flags ...string) *child {
	args, stdin := slices.Clone(r.flags), io.Reader(nil)
	if !r.closed {
		args = append(args, "--open")
	}
	if r.piped != "" {
		args, stdin = append(args, "-"), strings.NewReader(r.piped)
	} else if r.closed || r.access != nil && r.dice.IntN(2) == 0 {
		args = []string{"resume", r.asSeen(jobDir)}
	}
	return r.startOn(r.place(), stdin, output, append(args, flags...)...)
}

// down notes that the coordinator has ended, and which rows it left.
func (r *round) down() {
	<-r.coordinator.done
	r.leave()
}

// leave does so for a coordinator that has ended or is frozen.
func (r *round) leave() {
	if access, err := os.ReadFile(jobDir + "/access"); err == nil {
		r.access = access
	}
	r.coordinator, r.up = nil, false
	for _, host := range r.remotes {
		if host.relay != nil && r.site == nil { // a site's servers outlive the coordinator
			host.relay.Close()
		}
		host.relay, host.worker = nil, nil
	}
	r.progress.reset()
	r.noteOutOfTouch(anyHost)
	rows := readRows()
	r.record(func(a *account) {
		for _, row := range rows {
			a.Seen[row.line] = true
		}
	})
}

func readRows() []row {
	rows, _ := parseLog(string(must(os.ReadFile(taskLog))), "")
	return rows
}

// connect writes the host's access file, with its relay in place of the broker.
func (h *remote) connect(access []byte) {
	var fields map[string]json.RawMessage
	var urls []string
	try(json.Unmarshal(access, &fields))
	try(json.Unmarshal(fields["urls"], &urls))
	var servers []string
	for _, text := range urls {
		servers = append(servers, must(url.Parse(text)).Host)
	}
	h.relay = must(newRelay(servers))
	address := must(url.Parse(urls[0]))
	address.Host = netip.AddrPortFrom(h.address, h.relay.Addr().(*net.TCPAddr).AddrPort().Port()).String()
	fields["urls"] = must(json.Marshal([]string{address.String()}))
	try(os.WriteFile(h.accessFile()+".new", must(json.Marshal(fields)), 0o600))
	try(os.Rename(h.accessFile()+".new", h.accessFile()))
}
