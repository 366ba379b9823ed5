package process

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"salvo/worker/spawn"
)

// strangersLast is how long an id is trusted to stay with the same process.
const strangersLast = time.Second

// census is the full account of this process's descendants, read from /proc.
type census struct {
	mu        sync.Mutex
	began     time.Time
	latest    headcount
	strangers map[int]bool // listed last time, and no descendants
}

type headcount struct {
	members   map[*attempt][]proc
	abandoned int // processes of attempts that have ended; they were sent KILL
}

// membersOf returns the living processes of an attempt.
func (f *family) membersOf(a *attempt) []proc {
	members := f.survey().members[a]
	if f.adopts || !a.leaderGone.Load() {
		return members
	}
	for _, pid := range allPids() {
		if p, _ := readProc(pid); p.group == a.pid && !p.exited() && pid != a.pid {
			members = append(members, p)
		}
	}
	return members
}

// survey takes a census that begins after the call. Callers that wait together
// share one. It collects exited orphans, and kills those of ended attempts.
func (f *family) survey() headcount {
	asked := time.Now()
	c := &f.census
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.After(asked) {
		return c.latest
	}
	if asked.Sub(c.began) > strangersLast {
		c.strangers = nil
	}
	// An orphan that has exited may have forked after /proc was listed.
	for round, again := 0, true; again && round < 5; round++ {
		c.began = time.Now()
		var trees map[int][]proc
		trees, c.strangers = descendants(f.pid, c.strangers)
		c.latest, again = f.account(trees)
	}
	return c.latest
}

// descendants returns the processes below root, grouped under the id of each
// child of root, with that child first. It does not read known strangers, and
// returns the ones that it knows now.
func descendants(root int, known map[int]bool) (trees map[int][]proc, strangers map[int]bool) {
	procs := map[int]proc{}
	strangers = map[int]bool{0: true, root: true}
	for _, pid := range allPids() {
		if known[pid] || pid == root {
			strangers[pid] = true
		} else if p, ok := readProc(pid); ok {
			procs[pid] = p
		}
	}
	children := map[int][]proc{}
	for pid, p := range procs {
		if _, listed := procs[p.parent]; !listed && !strangers[p.parent] {
			p, _ = readProc(pid) // its parent has just gone, so it has a new one
		}
		if p.pid != 0 {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	below := func(top proc) []proc {
		tree := []proc{top}
		for i := 0; i < len(tree); i++ {
			tree = append(tree, children[tree[i].pid]...)
			delete(children, tree[i].pid)
		}
		return tree
	}
	trees = map[int][]proc{}
	for _, child := range children[root] {
		trees[child.pid] = below(child)
	}
	var others []proc
	for parent, list := range children {
		if parent != root && strangers[parent] {
			others = append(others, list...)
		}
	}
	for _, other := range others {
		for _, p := range below(other) {
			strangers[p.pid] = true
		}
	}
	return trees, strangers
}

// account finds the owner of each tree, and reports whether it collected an orphan.
func (f *family) account(trees map[int][]proc) (count headcount, collected bool) {
	marked := f.readMarkers(trees)
	count.members = map[*attempt][]proc{}
	claims := map[int]claim{}

	f.mu.Lock()
	defer f.mu.Unlock()
	leaders := f.leaders()
	for pid, tree := range trees {
		top := tree[0]
		c, known := f.claims[pid]
		switch {
		case top.group == f.group:
			continue
		case leaders[pid] != nil:
			c = claim{serial: leaders[pid].serial}
		case f.isStuck(pid):
			if collect(pid, nil) {
				if starter := f.stuck[pid]; starter != nil {
					starter.Close()
				}
				delete(f.stuck, pid)
			}
			continue
		case !f.isOrphan(pid):
			collected = collected || len(tree) > 1 // a leader has gone and left these to us
			continue
		case known && c.started == top.started && !c.unsure:
		case leaders[top.group] != nil:
			c = claim{serial: leaders[top.group].serial}
		case marked[pid] != 0:
			c = claim{serial: marked[pid]}
		case !known || c.started != top.started:
			c = claim{serial: f.serial, unsure: true}
		default:
			c.looks++
		}
		owner, spared := f.owner(c)
		if leaders[pid] == nil && collect(pid, owner) {
			collected, tree = true, tree[1:]
		}
		for _, p := range tree {
			if leaders[p.pid] == nil {
				c.started = p.started
				claims[p.pid] = c
			}
			if owner != nil {
				count.members[owner] = append(count.members[owner], p)
			} else if !spared {
				send(p.pid, unix.SIGKILL)
				count.abandoned++
			}
		}
	}
	f.claims = claims
	// Another process may have collected one that was no child of this one.
	maps.DeleteFunc(f.stuck, func(pid int, _ *spawn.Starter) bool { return unix.Kill(pid, 0) == unix.ESRCH })
	return count, collected
}

// isStuck reports whether pid was given up on. The caller holds mu.
func (f *family) isStuck(pid int) bool {
	_, stuck := f.stuck[pid]
	return stuck
}

// leaders maps the ids of leaders and their groups to attempts. The caller holds mu.
func (f *family) leaders() map[int]*attempt {
	leaders := make(map[int]*attempt, len(f.running))
	for _, a := range f.running {
		leaders[a.slot.starter.Pid()] = a
	}
	return leaders
}

// readMarkers returns the serial numbers in the environments of the children
// that nothing else accounts for. That can block, so it is done without mu.
func (f *family) readMarkers(trees map[int][]proc) map[int]uint64 {
	f.mu.Lock()
	leaders, claims, stuck := f.leaders(), f.claims, maps.Clone(f.stuck)
	f.mu.Unlock()
	serials := map[int]uint64{}
	for pid, tree := range trees {
		if _, skip := stuck[pid]; skip {
			continue
		}
		c, known := claims[pid]
		if top := tree[0]; top.group == f.group || leaders[top.group] != nil || known && c.started == top.started && !c.unsure {
			continue
		}
		serials[pid] = f.serialIn(tree)
		// A newcomer that is running may be in the middle of an exec.
		for try := 0; try < 5 && serials[pid] == 0 && !known && anyBusy(tree[:1]); try++ {
			time.Sleep(time.Millisecond)
			serials[pid] = f.serialIn(tree)
		}
	}
	return serials
}

// serialIn returns 0 if none of the processes has this worker's marker.
func (f *family) serialIn(tree []proc) uint64 {
	for _, p := range tree {
		if m, ok := readMarker(p.pid); ok && m.worker == f.pid {
			return m.serial
		}
	}
	return 0
}

// collect reaps an orphan if it has exited, and charges its CPU time and any failure to owner.
func collect(pid int, owner *attempt) bool {
	var usage unix.Rusage
	var status unix.WaitStatus
	if !reap(pid, &status, &usage) {
		return false
	}
	if owner != nil {
		if status.ExitStatus() > 0 {
			owner.orphanExit.Store(int32(status.ExitStatus()))
		}
		owner.orphanCPU[0].Add(usage.Utime.Nano())
		owner.orphanCPU[1].Add(usage.Stime.Nano())
	}
	return true
}
