package main

import (
	"slices"
	"syscall"
	"time"

	"salvo/integration/harness"
)

// fault is one kind of mischief. strike reports whether it found its target.
type fault struct {
	name   string
	strike func(*round) bool
}

// deck returns the faults of one round, with the embedded server or on a site's.
func deck(onSite bool, disk medium) []fault {
	faults := []fault{
		{"kill everything", (*round).killEverything},
		{"kill the coordinator", (*round).killCoordinator},
		{"stop the coordinator with TERM", (*round).stopCoordinator},
		{"freeze the coordinator", (*round).freezeCoordinator},
		{"kill a worker", (*round).killWorker},
		{"kill a worker's parent", (*round).killKeeper},
		{"kill a node", (*round).killNode},
		{"freeze a worker", (*round).freezeWorker},
		{"cut the network", (*round).cutNetwork},
		{"stall a connection", (*round).stallConnection},
		{"reset a connection", (*round).resetConnection},
		{"fill the workers' disk", (*round).fillScratch},
		{"tear the log", (*round).tearLog},
		{"truncate the output", (*round).truncateOutput},
		{"start a rival run", (*round).startRival},
		{"restart twice at once", (*round).restartTwice},
		{"restart twice without flock", (*round).loseFlock},
		{"take over from another node", (*round).takeOver},
		{"kill everything during a replay", (*round).killDuringReplay},
		{"kill a replay that runs the job", (*round).killReplay},
		{"suspend the whole job", (*round).suspend},
		{"block stdout and stderr", (*round).blockOutput},
	}
	if disk == onImage { // only a tmpfs can be made full
		faults = append(faults, slices.Repeat([]fault{{"cut the power", (*round).cutPower}}, 5)...)
	} else {
		faults = append(faults, fault{"fill the job's disk", func(r *round) bool { return r.fillUnderCoordinator(jobDisk) }})
	}
	if disk == onServer {
		faults = append(faults, slices.Repeat([]fault{{"stall the file server", (*round).stallDisk}}, 2)...)
		faults = append(faults, fault{"start a rival during a stall", (*round).rivalDuringStall})
	}
	if onSite {
		return append(faults,
			fault{"kill a NATS server", func(r *round) bool { return r.failServer(syscall.SIGKILL) }},
			fault{"freeze a NATS server", func(r *round) bool { return r.failServer(syscall.SIGSTOP) }})
	}
	if disk == onServer {
		faults = append(faults, fault{"lose the node with its store", (*round).loseNode})
	}
	if disk != onImage {
		faults = append(faults, fault{"fill the store's disk", func(r *round) bool { return r.up && r.fillUnderCoordinator(diskOfStore()) }})
	}
	return append(faults,
		fault{"delete the store", (*round).deleteStore},
		fault{"roll the store back", (*round).rollStoreBack},
		fault{"truncate the store", (*round).truncateStore})
}

// outage draws a length on either side of the worker timeout.
func (r *round) outage() time.Duration { return workerTimeout/10 + r.upTo(2*workerTimeout) }

// healLater leaves a fault in place while others strike.
func (r *round) healLater(heal func()) {
	outage := 2 * r.outage()
	r.notef("it heals in %v", outage.Round(time.Millisecond))
	r.healing.Go(func() {
		time.Sleep(outage)
		heal()
	})
}

func (r *round) killEverything() bool {
	r.coordinator.signal(syscall.SIGSTOP) // while it is in its exec, it shows no mark
	harness.KillMarked(salvoMark)
	r.coordinator.signal(syscall.SIGKILL)
	r.down()
	return true
}

func (r *round) killCoordinator() bool {
	hit := r.coordinator.signal(syscall.SIGKILL)
	r.down()
	return hit
}

func (r *round) stopCoordinator() bool {
	if !r.up || !r.coordinator.signal(syscall.SIGTERM) { // too early, it has no handler yet
		return false
	}
	if r.dice.IntN(2) == 0 {
		time.Sleep(r.upTo(200 * time.Millisecond))
		r.coordinator.signal(syscall.SIGTERM)
	}
	return r.awaitStop("SIGTERM")
}

// awaitStop expects exit 3 with a cause, and reports false if the job finished first.
func (r *round) awaitStop(cause string) bool {
	if r.coordinator.endsWithin(harness.Patience) && r.closed && r.coordinator.code() <= 1 {
		return false
	}
	if r.expect(r.coordinator, cause, 3); r.coordinator.ended() {
		r.down()
	} else {
		r.dumpStacks()
	}
	return true
}

func (r *round) freezeCoordinator() bool {
	hit := r.coordinator.signal(syscall.SIGSTOP)
	time.Sleep(r.outage())
	r.coordinator.signal(syscall.SIGCONT)
	return hit
}

func (r *round) killWorker() bool {
	n, found := r.pickNode()
	if found {
		send(syscall.SIGKILL, n.worker)
	}
	return found
}

func (r *round) killKeeper() bool {
	n, found := r.pickNode()
	if found {
		send(syscall.SIGKILL, n.keeper)
	}
	return found
}

func (r *round) killNode() bool {
	n, found := r.pickNode()
	if !found {
		return false
	}
	send(syscall.SIGSTOP, n.all()...)
	freezeFully(n.worker)
	n.tasks = descendants(harness.Marked(salvoMark), n.worker) // it may have started more
	send(syscall.SIGKILL, n.all()...)
	return true
}

// freezeWorker stops the worker alone, or its tasks as well, as a scheduler does.
func (r *round) freezeWorker() bool {
	n, found := r.pickNode()
	if !found {
		return false
	}
	pids := []int{n.worker}
	if r.dice.IntN(2) == 0 {
		pids = n.all()
	}
	send(syscall.SIGSTOP, pids...)
	freezeFully(n.worker)
	r.record(func(a *account) { a.Freezes = append(a.Freezes, freeze{n.worker, n.slots, time.Now()}) })
	r.healLater(func() { send(syscall.SIGCONT, pids...) })
	return true
}

// pickRemote returns a host with a sound connection, or nil.
func (r *round) pickRemote() *remote {
	host := r.remotes[r.dice.IntN(len(r.remotes))]
	if host.relay == nil || host.impaired.Load() || !host.relay.inUse() {
		return nil
	}
	r.notef("chose %s", host.name)
	return host
}

func (r *round) impair(begin func(*remote) (heal func())) bool {
	host := r.pickRemote()
	if host == nil {
		return false
	}
	host.impaired.Store(true)
	heal := begin(host)
	r.healLater(func() {
		heal()
		host.impaired.Store(false)
	})
	return true
}

func (r *round) cutNetwork() bool {
	return r.impair(func(host *remote) func() {
		host.link(false)
		return func() { host.link(true) }
	})
}

// stallConnection is a cut that neither kernel sees: all is acknowledged, and arrives late.
func (r *round) stallConnection() bool {
	return r.impair(func(host *remote) func() {
		stalled := &host.relay.stalled
		stalled.Store(true)
		r.noteOutOfTouch(host.name)
		return func() { stalled.Store(false) }
	})
}

func (r *round) resetConnection() bool {
	host := r.pickRemote()
	if host != nil {
		host.relay.reset()
	}
	return host != nil
}

// startRival keeps the coordinator frozen, so that the job is live throughout,
// and its holder as silent as a dead one.
func (r *round) startRival() bool {
	if !r.up || !r.coordinator.signal(syscall.SIGSTOP) {
		return false
	}
	if !r.closed && r.dice.IntN(2) == 0 { // an open job cannot end meanwhile
		r.coordinator.signal(syscall.SIGCONT)
	}
	r.expect(r.startCoordinator(), "is in use", 2)
	r.coordinator.signal(syscall.SIGCONT)
	return true
}

func (r *round) restartTwice() bool {
	r.killCoordinator()
	winner, loser := r.startCoordinator(), r.startCoordinator()
	harness.Await(func() bool { return winner.ended() || loser.ended() })
	if winner.ended() && winner.code() == 2 {
		winner, loser = loser, winner
	}
	if r.coordinator = winner; r.closed && loser.endsWithin(harness.Patience) && loser.code() <= 1 {
		return false // they ran in turn, and the job has finished
	}
	r.expect(loser, "is in use", 2)
	return true
}
