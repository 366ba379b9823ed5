package submit

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"salvo/internal/cluster/scheduler"
)

type gridEngine struct{}

func (gridEngine) prefix() string { return "#$" }

func (gridEngine) describe(r request) []string {
	slots, cores := r.Shape.Nodes*r.Shape.Cores, int64(r.Shape.Cores)
	environment := r.ParallelEnvironment
	if r.role != Main {
		environment = r.workerEnvironment
	}
	var l lines
	l.add(true, "-N %s", r.name)
	l.add(r.role.isArray(), "-t 1-%d", r.Workers)
	l.add(slots > 1, "-pe %s %d", environment, slots)
	// The request counts for each slot.
	l.add(r.Shape.Memory > 0, "-l %s=%dM", cmp.Or(r.MemoryResource, "mem_free"), roundUp(r.Shape.Memory, cores*mebibyte))
	l.add(r.Shape.Time > 0, "-l h_rt=%s", clock(r.Shape.Time))
	l.add(r.Shape.Queue != "", "-q %s", r.Shape.Queue)
	return append(l, "-notify", "-S /bin/bash", "-V", "-j y")
}

// gridEngineID is followed by an array's range.
var gridEngineID = regexp.MustCompile(`(?m)^(\d+)(?:\.\S+)?$`)

func (gridEngine) submit(s submission) (scheduler.Command, *regexp.Regexp) {
	return scheduler.Command{Argv: []string{"qsub", "-terse", "-o", s.schedulerLog(s.role.Log(s.dir)), s.script()}}, gridEngineID
}

func (gridEngine) states(ctx context.Context, env scheduler.Environ, ids []string) (map[string]State, error) {
	answer, err := env.Run(ctx, scheduler.Command{Argv: []string{"qstat"}})
	return readStates(answer, ids, func(words []string) State {
		switch letters := words[min(4, len(words)-1)]; {
		case strings.Contains(letters, "d"):
			return Ending
		case strings.ContainsAny(letters, "EhsST"):
			return Held
		case strings.ContainsAny(letters, "rt"):
			return Running
		}
		return Waiting
	}), err
}

func (gridEngine) remove(id string) []string { return []string{"qdel", id} }

var (
	allocationRule = regexp.MustCompile(`(?m)^allocation_rule\s+(\S+)`)
	controlsSlaves = regexp.MustCompile(`(?mi)^control_slaves\s+true`)
)

// findEnvironment returns the site's parallel environment that best gives cores
// slots on each of nodes. One for several nodes must let a job start workers there.
func findEnvironment(ctx context.Context, env scheduler.Environ, nodes, cores int) (string, error) {
	usual, rules := "smp", []string{"$pe_slots", strconv.Itoa(cores)}
	if nodes > 1 {
		usual, rules = "mpi", []string{strconv.Itoa(cores), "$fill_up", "$round_robin"}
	}
	list, err := env.Run(ctx, scheduler.Command{Argv: []string{"qconf", "-spl"}})
	if err != nil {
		return usual, nil // qsub will say if the site has no such name
	}
	best, bestRank := "", 2*len(rules)
	for name := range strings.FieldsSeq(list) {
		about, _ := env.Run(ctx, scheduler.Command{Argv: []string{"qconf", "-sp", name}})
		rule := allocationRule.FindStringSubmatch(about)
		if rule == nil || nodes > 1 && !controlsSlaves.MatchString(about) {
			continue
		}
		rank := 2 * slices.Index(rules, rule[1])
		if name != usual {
			rank++
		}
		if rank >= 0 && rank < bestRank {
			best, bestRank = name, rank
		}
	}
	if best == "" {
		return "", errors.New("none of the parallel environments (qconf -spl) suits this request: name one with --pe")
	}
	return best, nil
}
