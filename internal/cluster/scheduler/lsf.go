package scheduler

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

type lsf struct{ env Environ }

func openLSF(env Environ) system { return lsf{env} }

func (l lsf) jobID() string {
	if index := l.env.count("LSB_JOBINDEX"); index > 0 {
		return fmt.Sprintf("%s[%d]", l.env.Get("LSB_JOBID"), index)
	}
	return l.env.Get("LSB_JOBID")
}

// nodes leaves memory to the workers: LSF gives it in a unit, and for a scope,
// that only the site's configuration tells.
func (l lsf) nodes(context.Context) ([]Node, error) {
	nodes, err := l.slots()
	if err != nil {
		return nil, err
	}
	// Under affinity[core(n)] a slot is several cores, which this file lists.
	bound, _ := readHostFile(l.env, "LSB_AFFINITY_HOSTFILE", func(words []string) int {
		if len(words) == 0 {
			return 0
		}
		return strings.Count(words[0], ",") + 1
	})
	if len(bound) == len(nodes) {
		nodes = bound
	}
	return markScriptHost(nodes), nil
}

func (l lsf) slots() ([]Node, error) {
	list := l.env.Get("LSB_MCPU_HOSTS")
	words := strings.Fields(list)
	if len(words) == 0 {
		return readHostFile(l.env, "LSB_DJOB_HOSTFILE", oneSlotPerLine)
	}
	var set nodeSet
	for ; len(words) > 0; words = words[2:] {
		err := errors.New("each host needs a number of slots")
		if len(words) > 1 && wholeNumber(words[1]) > 0 {
			err = set.add(Node{Name: words[0], Cores: wholeNumber(words[1])})
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read LSB_MCPU_HOSTS=%s: %w", excerpt(list), err)
		}
	}
	return set.nodes, nil
}

// lsfTimeLeft is hours and minutes to a run limit; with E in place of L it is only an estimate.
var lsfTimeLeft = regexp.MustCompile(`^(\d+:\d+) L$`)

func (l lsf) deadline(ctx context.Context) (time.Time, error) {
	asked := time.Now()
	answer, err := l.env.ask(ctx, "bjobs", "-noheader", "-o", "time_left", l.jobID())
	answer = strings.TrimSpace(answer)
	if err != nil || answer == "-" || strings.HasSuffix(answer, " E") {
		return time.Time{}, err
	}
	left, err := parseClock(lsfTimeLeft.ReplaceAllString(answer, "$1:00"))
	return asked.Add(left), err
}

func (l lsf) launches(worker []string, nodes []Node) []Launch {
	blaunch := l.env.path("blaunch")
	return perNode(l.env, worker, nodes, func(node Node) []string {
		return []string{blaunch, "-n", "-z", node.Name, "-no-shell"}
	})
}
