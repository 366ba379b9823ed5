package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"salvo/broker"
	"salvo/internal/coordinator"
	"salvo/internal/input/sweep"
	"salvo/internal/units"
	"salvo/schema"
)

// Limits on flags, which docs/limits.md lists.
const (
	maxSlots          = 1 << 16
	maxAssignmentSize = 10_000
	minWorkerTimeout  = 500 * time.Millisecond
)

// runFlags are the flags of run, which resume, replay and submit share.
type runFlags struct {
	source   sourceFlags
	defaults defaultFlags

	dir, jobID                    string
	fresh, dryRun, asJSON         bool
	keepResults                   bool
	first                         uint64
	open, follow                  bool
	linger                        timeValue
	print, inOrder, tag, pipefail bool

	slots, halt                         shareValue
	retryDelay, grace, walltime, silent timeValue
	releaseIdle                         timeValue
	outputLimit                         sizeValue
	hosts, scheduler, listen, setup     string
	pin, noLocalWorker, startAnyway     bool
	graceGiven                          bool // set by validate
	reserveCores, assignmentSize        int
	store, nats                         string
	notify                              []string
	site                                broker.Site
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	f.retryDelay, f.grace, f.silent = timeValue(time.Second), timeValue(10*time.Second), timeValue(30*time.Second)
	flags.SortFlags = false
	flags.StringVar(&f.dir, "job-dir", "", "keep the job's files in `DIR` (default: FILE.salvo)")
	flags.StringVar(&f.jobID, "job-id", "", "call the job `ID` in logs (default: the scheduler's, else the time)")
	flags.BoolVar(&f.fresh, "fresh", false, "move the old job directory aside, and start over")
	flags.BoolVar(&f.keepResults, "keep-results", false, "keep results although the folder, a variable, a value's file or a task that they depend on has changed")
	flags.VarP(&f.slots, "slots", "j", "hand out this many cores on each node, or this share such as 50% (default: all granted)")
	f.source.register(flags)
	f.defaults.register(flags)
	flags.Var(&f.retryDelay, "retry-delay", "wait this long before a retry, doubling each time")
	flags.Var(&f.halt, "halt", "stop after this many failures, or this share of all tasks")
	flags.Uint64Var(&f.first, "first", 0, "run only the next `N` tasks, then stop")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the tasks with their options, and run nothing")
	flags.BoolVar(&f.open, "open", false, "wait for tasks from salvo add until salvo close")
	flags.Var(&f.linger, "linger", "like --open, but also end when idle this long")
	flags.BoolVar(&f.follow, "follow", false, "like --open, and also run lines that are appended to the file")
	flags.BoolVar(&f.print, "print", false, "pass on each task's output when it ends")
	flags.BoolVarP(&f.inOrder, "keep-order", "k", false, "like --print, in id order")
	flags.BoolVar(&f.tag, "tag", false, "like --print, with the task's values and a tab before each line")
	flags.Var(&f.outputLimit, "output-limit", "keep the head and tail of a task's output past this size (default: all is kept)")
	flags.BoolVar(&f.pipefail, "pipefail", false, "fail a pipeline if any of its stages fails")
	flags.Var(&f.grace, "grace", "give a task this long between TERM and KILL")
	flags.Var(&f.walltime, "walltime", "stop cleanly before this much time has passed (default: ask the scheduler)")
	flags.Var(&f.releaseIdle, "release-idle", "give Slurm back a node that has had no task left for this long (default: never; under submit, 1m)")
	flags.BoolVar(&f.startAnyway, "start-anyway", false, "also start tasks whose maxtime outlasts the walltime")
	flags.Var(listValue(&f.hosts), "hosts", "start workers over ssh on `HOSTS`, such as a:8,b:4")
	flags.StringVar(&f.scheduler, "scheduler", "", "take the allocation from `NAME`, or none (default: detected)")
	flags.StringVar(&f.listen, "listen", "", "take connections on `ADDR`: an address, an interface or all, with any :port")
	flags.BoolVar(&f.pin, "pin", false, "bind each task to its cores")
	flags.Var(commandsValue(&f.setup), "setup", "run `CMD` once on each node before its tasks")
	flags.BoolVar(&f.noLocalWorker, "no-local-worker", false, "only coordinate on this node")
	flags.IntVar(&f.reserveCores, "reserve-cores", 0, "leave `N` cores of this node to the coordinator")
	flags.Var(&f.silent, "worker-timeout", "give a worker's tasks to others after this much silence")
	flags.IntVar(&f.assignmentSize, "assignment-size", 0, "put `N` tasks in a message (default: adaptive)")
	flags.StringVar(&f.store, "store", "", "keep JetStream's files under `DIR`, on a local disk (default: the job directory or, if that is on the network, $TMPDIR)")
	flags.Var(listValue(&f.nats), "nats", "use the JetStream cluster at `URL`, or a list of them, in place of the embedded server")
	flags.StringVar(&f.site.Credentials, "nats-creds", "", "log in to that cluster with the credentials in `FILE`")
	flags.StringVar(&f.site.NKey, "nats-nkey", "", "log in with the NKey seed in `FILE`")
	flags.StringVar(&f.site.CA, "nats-tlsca", "", "trust the certificate authority in `FILE`")
	flags.StringVar(&f.site.Certificate, "nats-tlscert", "", "show the client certificate in `FILE`")
	flags.StringVar(&f.site.Key, "nats-tlskey", "", "with the key in `FILE`")
	flags.IntVar(&f.site.Replicas, "nats-replicas", 0, "keep `N` copies of each stream (default: 3 on a cluster)")
	flags.StringArrayVar(&f.notify, "notify", nil, "run `CMD` when the job ends or stops, with the summary on stdin")
	flags.BoolVar(&f.asJSON, "json", false, "print the closing status as JSON")
}

var (
	// inputFlags say which job to run. Only run has them.
	inputFlags = []string{"job-dir", "fresh", "array", "table", "header", "no-header", "null", "batch", "dry-run"}
	// onceFlags are about one start, and are not repeated by resume and replay.
	onceFlags = []string{"job-id", "keep-results", "first", "print", "keep-order", "tag", "json", "release-idle"}
	// lastingFlags say what the job has, so they hold for later starts also when a replay is given them.
	lastingFlags = []string{"resource", "node-resource"}
	// waitingFlags make a job wait for more tasks or workers, so a replay leaves them out.
	waitingFlags = []string{"open", "linger", "follow", "no-local-worker"}
	// pathFlags name files, and are stored absolute.
	pathFlags = []string{"store", "nats-creds", "nats-nkey", "nats-tlsca", "nats-tlscert", "nats-tlskey"}
)

// validate checks the flags that were given, and makes their paths absolute.
func (f *runFlags) validate(flags *pflag.FlagSet) error {
	for _, name := range pathFlags {
		if flag := flags.Lookup(name); flag.Value.String() != "" {
			path, err := filepath.Abs(flag.Value.String())
			if err = cmp.Or(err, flag.Value.Set(path)); err != nil {
				return err
			}
		}
	}
	switch {
	case flags.Changed("job-dir") && f.dir == "":
		return errors.New("the value of --job-dir is empty")
	case flags.Changed("first") && f.first == 0:
		return errors.New("--first must be at least 1")
	case flags.Changed("slots") && f.slots.N == 0:
		return errors.New("--slots must be at least 1; 100% is one for each core")
	case f.slots.N > maxSlots:
		return fmt.Errorf("--slots may be at most %d", maxSlots)
	case f.halt.Percent && f.halt.N > 100:
		return errors.New("--halt may be at most 100%")
	case f.assignmentSize < 0 || f.assignmentSize > maxAssignmentSize:
		return fmt.Errorf("--assignment-size must be from 0 to %d", maxAssignmentSize)
	case f.reserveCores < 0:
		return errors.New("--reserve-cores cannot be negative")
	case time.Duration(f.silent) < minWorkerTimeout:
		return fmt.Errorf("--worker-timeout must be at least %v", minWorkerTimeout)
	case f.asJSON && (f.print || f.inOrder || f.tag):
		return errors.New("--json and --print both want stdout: use salvo status --json afterwards")
	case f.nats == "" && f.site != broker.Site{}:
		return errors.New("the --nats-... flags need --nats")
	case f.nats != "" && (f.store != "" || f.listen != ""):
		return errors.New("--store and --listen are for the embedded server, which --nats replaces")
	case (f.site.Certificate == "") != (f.site.Key == ""):
		return errors.New("--nats-tlscert and --nats-tlskey go together")
	}
	f.graceGiven = flags.Changed("grace")
	return f.checkGrace(f.walltime)
}

// checkGrace refuses a --grace that leaves no time to run within a limit, where 0 is none.
func (f *runFlags) checkGrace(limit timeValue) (err error) {
	if limit > 0 {
		_, _, err = schema.Terms{Grace: time.Duration(f.grace), GraceGiven: f.graceGiven}.StopMargin(time.Duration(limit))
	}
	return err
}

// storedFlags returns what later starts are to repeat.
func storedFlags(flags *pflag.FlagSet) map[string][]string {
	stored := map[string][]string{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if list, ok := unwatched(flag.Value).(pflag.SliceValue); flag.Changed && ok {
			stored[flag.Name] = list.GetSlice()
		} else if flag.Changed {
			stored[flag.Name] = []string{flag.Value.String()}
		}
	})
	if urls := stored["nats"]; urls != nil { // other users may be able to read the settings
		urls[0] = broker.WithoutLogins(urls[0])
	}
	maps.DeleteFunc(stored, func(name string, _ []string) bool {
		return slices.Contains(inputFlags, name) || slices.Contains(onceFlags, name)
	})
	return stored
}

// repeatFlags sets those of the stored flags that were not given anew.
func repeatFlags(flags *pflag.FlagSet, stored map[string][]string, except []string) error {
	for name, values := range stored {
		if flags.Lookup(name) == nil || flags.Changed(name) || slices.Contains(except, name) {
			continue
		}
		for _, value := range values {
			if err := flags.Set(name, value); err != nil {
				return fmt.Errorf("the job's stored settings: %w", err)
			}
		}
	}
	return nil
}

// shareValue is a flag that takes a number or a percentage.
type shareValue units.Share

func (v *shareValue) String() string { return units.Share(*v).String() }
func (v *shareValue) Type() string   { return "N|N%" }

func (v *shareValue) Set(text string) error {
	if text == "" || text == "0" || strings.EqualFold(text, "none") { // so that resume can lift a stored limit
		*v = shareValue{}
		return nil
	}
	share, err := units.ParseShare(text)
	if err == nil {
		*v = shareValue(share)
	}
	return err
}

// jobDir returns the job directory for an input.
func (f *runFlags) jobDir(input sweep.Input, config coordinator.Config) string {
	if f.dir != "" {
		return f.dir
	}
	return coordinator.DefaultDir(input, config)
}
