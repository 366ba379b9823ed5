package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"salvo/integration/harness"
)

const (
	workerTimeout = time.Second
	localSlots    = 3
	// lastFaults of a round hit a closed job, as it runs out.
	lastFaults = 2
	// minBacklog is the tasks below which more are added at once.
	minBacklog = 50
	// maxTime is that of most short tasks. No fault but a suspension holds a task up for so long.
	maxTime = 5 * time.Second
	// jobAddress is in the round's own network. A job on 127.0.0.1 would refuse commands from other host names.
	jobAddress = "203.0.113.1"

	jobDisk, storeDisk, scratchDisk = "disk", "store", "scratch"
	jobDir                          = jobDisk + "/job"
	taskLog, outputPack             = jobDir + "/task.log", jobDir + "/output.pack"
)

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }

// round is one job under faults. It runs in its folder, in namespaces of its own.
type round struct {
	salvo, self  string
	dice         *rand.Rand // for the faults
	flags        []string   // of salvo run
	piped        string     // the input, if that is no file
	groups       [][]plan   // the accepted tasks; once the feeder runs, only it uses them
	site         *site      // nil for the embedded server
	medium       medium
	fileServer   *exec.Cmd                 // of onServer
	powerChanges atomic.Int64              // odd while the power is off
	addBegan     atomic.Pointer[time.Time] // of the add that is running, if any
	progress     progress
	diary        *os.File
	children     atomic.Int64
	healing      sync.WaitGroup

	coordinator *child // nil after a fault has ended it
	access      []byte // of the last start that came up
	up          bool   // the coordinator has written it
	endedBefore int    // tasks, at that time
	remotes     []*remote
	closed      bool
	finished    bool

	mu      sync.Mutex
	account account
	home    place // where commands are started
}

func playRound(args []string) error {
	seed, number, planned := must(strconv.ParseUint(args[1], 10, 64)), must(strconv.ParseUint(args[2], 10, 64)), must(strconv.Atoi(args[3]))
	stream := func(n uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, number<<8|n)) }
	r := &round{salvo: args[0], self: must(os.Executable()), medium: medium(args[5]), dice: stream(0), account: newAccount(), diary: must(os.Create("diary"))}
	r.setUp(stream(1), planned, args[4])
	faults := deck(r.site != nil, r.medium)
	stream(2).Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })

	if r.awaitProgress() {
		stopFeeding := r.feed(stream(3))
		for i, f := range faults[:planned] {
			if i > 0 && i == planned-lastFaults {
				stopFeeding()
				r.close()
			}
			r.inflict(f)
		}
		stopFeeding()
		r.close()
	}
	for r.awaitProgress() {
		time.Sleep(100 * time.Millisecond)
	}
	r.healing.Wait()
	return r.leaveEvidence()
}

func (r *round) setUp(random *rand.Rand, planned int, natsServer string) {
	try(os.Mkdir("messages", 0o777))
	try(os.WriteFile(marksFile, nil, 0o666))
	r.mountDisks()
	try(setLink("lo", netip.MustParseAddr("127.0.0.1"), true))
	try(setLink("lo:job", netip.MustParseAddr(jobAddress), true))
	r.remotes = []*remote{
		{name: "big", slots: 4, address: netip.MustParseAddr("192.0.2.1")},
		{name: "small", slots: 2, address: netip.MustParseAddr("198.51.100.1")},
	}
	for _, host := range r.remotes {
		host.link(true)
	}

	r.flags = []string{
		"run", "--job-dir", r.asSeen(jobDir), "--slots", strconv.Itoa(localSlots), "--resource", fmt.Sprint("licence=", licences),
		"--worker-timeout", fmt.Sprint(workerTimeout.Seconds()), "--grace", "0.2", "--retry-delay", "0.05",
		"--assignment-size", strconv.Itoa([]int{0, 0, 1, 7}[random.IntN(4)]),
	}
	if natsServer != "" {
		r.site = startSite(natsServer)
		r.flags = append(r.flags, "--nats", r.site.urls(clientPort))
	} else if r.medium != onServer && random.IntN(3) > 0 {
		r.flags = append(r.flags, "--store", storeDisk)
	}
	// The barriers let added tasks in between, so that both kinds meet every fault.
	for part := range 1 + planned/2 {
		plans := drawPlans(random, fmt.Sprint("input", part), 10)
		link(random, plans, r.groups)
		plans[0].Barrier = part > 0 && part%4 == 0
		r.offer(plans)
		r.accept(plans)
		r.groups = append(r.groups, plans)
	}
	input := taskLines(r.self, slices.Concat(r.groups...))
	if random.IntN(3) == 0 {
		r.piped = input
	} else {
		try(os.WriteFile("tasks.txt", []byte(input), 0o666))
		r.flags = append(r.flags, "tasks.txt")
	}
}

func (r *round) record(change func(*account)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.account)
}

func (r *round) offer(plans []plan) {
	r.record(func(a *account) {
		for _, p := range plans {
			a.Offered[p.Name] = p
		}
	})
}

func (r *round) accept(plans []plan) {
	r.record(func(a *account) {
		for _, p := range plans {
			a.Accepted[p.Name] = true
		}
	})
}

func (r *round) notef(format string, args ...any) {
	fmt.Fprintln(r.diary, clock(time.Now()), fmt.Sprintf(format, args...))
}

func (r *round) mishapf(format string, args ...any) {
	r.notef("MISHAP: "+format, args...)
	r.record(func(a *account) { a.Mishaps = append(a.Mishaps, fmt.Sprintf(format, args...)) })
}

func (r *round) over() (over bool) {
	r.record(func(a *account) { over = r.finished || len(a.Mishaps) > 0 })
	return over
}

// feed streams tasks in, whatever state the job is in, until stop is called.
func (r *round) feed(random *rand.Rand) (stop func()) {
	var stopped atomic.Bool
	var feeder sync.WaitGroup
	feeder.Go(func() {
		for batch := 0; !stopped.Load(); batch++ {
			count := 1 + random.IntN(30)
			if r.backlog() > minBacklog { // the add is to meet faults, and more tasks would only cost time
				count = 1 + count/4
			}
			plans := drawPlans(random, fmt.Sprint("added", batch), count)
			link(random, plans, r.groups)
			for i := range plans {
				plans[i].Added = true
			}
			plans[0].Barrier = random.IntN(24) == 0
			r.offer(plans)
			power := r.powerChanges.Load()
			r.addBegan.Store(new(time.Now()))
			add := r.startOn(r.place(), strings.NewReader(taskLines(r.self, plans)), nil, "add", r.asSeen(jobDir))
			switch {
			case !add.endsWithin(harness.Patience):
				r.mishapf("%s did not end", add.messages)
			case add.code() == 0:
				r.accept(plans)
				r.groups = append(r.groups, plans)
			case power%2 == 1 || power != r.powerChanges.Load():
			case add.code() != -1 && !add.said(noSpace): // -1 if a fault killed it
				r.mishapf("%s failed, and not for want of room", add.messages)
			}
			r.addBegan.Store(nil)
			for pause := range 20 {
				if time.Sleep(100 * time.Millisecond); pause > 0 && r.backlog() < minBacklog || stopped.Load() {
					break
				}
			}
		}
	})
	return func() {
		stopped.Store(true)
		feeder.Wait()
	}
}

func (r *round) close() {
	if r.closed || r.over() {
		return
	}
	harness.Await(func() bool { r.mend(); return r.up || r.over() })
	r.expect(r.start("close", r.asSeen(jobDir)), "", 0)
	r.closed = true
}

// inflict tries a fault until it finds its target. Most wait for the job to have
// recovered from the last; some hit it while it does.
func (r *round) inflict(f fault) {
	if r.dice.IntN(4) == 0 {
		r.replayLive()
	}
	for hasty := r.dice.IntN(4) == 0; hasty || r.awaitProgress(); hasty = false {
		r.mend()
		time.Sleep(r.upTo(150 * time.Millisecond))
		if r.over() || r.coordinator.ended() || r.backlog() <= 0 {
			continue
		}
		// Long outages in a row would add up to the 15 s after which add rightly gives a job up.
		if began := r.addBegan.Load(); began != nil && time.Since(*began) > 2*workerTimeout {
			continue
		}
		if r.notef("fault: %s", f.name); f.strike(r) {
			r.record(func(a *account) { a.Faults = append(a.Faults, f.name) })
			return
		}
		r.notef("it found no target")
	}
}

func (r *round) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.dice.Int64N(int64(limit)))
}

// awaitProgress keeps the job running until some task ends. It returns false
// once the round is over.
func (r *round) awaitProgress() bool {
	last := r.finalRows()
	moved := harness.Await(func() bool {
		r.mend()
		before := last
		last = r.finalRows()
		return r.up && last > before || r.over()
	})
	if !moved {
		r.mishapf("no task has ended for %v", harness.Patience)
		r.dumpStacks()
	}
	return !r.over()
}

// dumpStacks has each of Salvo's processes tell where it is stuck.
func (r *round) dumpStacks() {
	for _, p := range harness.Marked(salvoMark) {
		send(syscall.SIGQUIT, p.PID)
	}
	r.coordinator.endsWithin(5 * time.Second)
}

func (r *round) leaveEvidence() error {
	if r.finished {
		harness.Await(func() bool {
			r.account.Left = harness.Marked(salvoMark)
			return len(r.account.Left) == 0
		})
	}
	harness.KillMarked(salvoMark)
	stdout, err := exec.Command(r.salvo, "output", jobDir).Output()
	if err != nil {
		r.mishapf("salvo output: %v", err)
	}
	try(os.WriteFile(outputFile, stdout, 0o666))
	try(os.CopyFS(keptJob, os.DirFS(jobDir)))
	return os.WriteFile(accountFile, must(json.MarshalIndent(r.account, "", " ")), 0o666)
}
