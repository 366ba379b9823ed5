package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// licences is how many the job has, as its one named resource.
const licences = 4

// conduct says what one task does. The task gets it as its argument.
type conduct struct {
	Name      string
	Millis    int  `json:",omitempty"` // of sleep, between the two halves of its output
	Bytes     int  `json:",omitempty"` // of output, about
	FailUntil int  `json:",omitempty"` // the last attempt that fails
	Litter    bool `json:",omitempty"` // it leaves a process behind
	Shell     bool `json:",omitempty"` // its line needs bash
}

// plan is a task, with the options of its line.
type plan struct {
	conduct
	Cores, Retries, Licences int
	Priority                 string
	DependsOn, DependsOnEnd  []string // names and globs
	Barrier                  bool     // one stands just before it
	Added                    bool     // it is not of the input
}

// mayFail reports whether the task can use up its retries.
func (p plan) mayFail() bool { return p.FailUntil > p.Retries }

// maxTime is 0, for none, if the task is long.
func (p plan) maxTime() time.Duration {
	if p.Millis > int(workerTimeout.Milliseconds()) {
		return 0
	}
	return maxTime
}

// drawPlans makes a group of tasks, named prefix.0 and so on. All may be instant, so that
// assignments grow and workers fetch ahead, or all may compete for licences.
func drawPlans(random *rand.Rand, prefix string, count int) []plan {
	plans, instant, licensed := make([]plan, count), random.IntN(4) == 0, random.IntN(6) == 0
	for i := range plans {
		p := plan{conduct: conduct{Name: fmt.Sprint(prefix, ".", i), Bytes: random.IntN(600), Shell: random.IntN(8) == 0}, Cores: 1}
		if !instant {
			p.Millis = random.IntN(200)
		}
		if licensed || random.IntN(16) == 0 {
			p.Licences = 1 + random.IntN(3)
		}
		if random.IntN(8) == 0 {
			p.Priority = []string{"high", "low"}[random.IntN(2)]
		}
		switch n := random.IntN(200); {
		case n < 14:
			p.Retries = 1 + random.IntN(2)
			p.FailUntil = p.Retries
		case n < 17:
			p.Retries, p.FailUntil = random.IntN(2), 1<<30
		case n < 22: // a replay mends it
			p.FailUntil = 1
		case n < 34:
			p.Cores = 2 + random.IntN(localSlots-1)
		case n < 40:
			p.Bytes = 70_000 + random.IntN(300_000) // too much to travel with its result
		case n < 46:
			p.Litter = true
		case n < 47:
			p.Millis = int(3 * workerTimeout.Milliseconds() / 2)
		}
		plans[i] = p
	}
	return plans
}

// link makes a graph of a group: chains, a fan-out, or edges at random, and then perhaps a fan-in.
// A few of its tasks depend on earlier groups, which the job is sure to have whole.
func link(random *rand.Rand, plans []plan, earlier [][]plan) {
	depend := func(p *plan, pattern string) {
		if random.IntN(4) == 0 {
			p.DependsOnEnd = append(p.DependsOnEnd, pattern)
		} else {
			p.DependsOn = append(p.DependsOn, pattern)
		}
	}
	shape, chains := random.IntN(4), 3+random.IntN(4)
	for i := range plans {
		p := &plans[i]
		switch {
		case shape == 0 && i >= chains:
			depend(p, plans[i-chains].Name)
		case shape == 1 && i > 0:
			depend(p, plans[0].Name)
		case shape == 2 && i > 0:
			for range random.IntN(3) {
				depend(p, plans[random.IntN(i)].Name)
			}
		}
		if i > 0 && i >= len(plans)-2 && random.IntN(2) == 0 {
			depend(p, globOf(plans))
		}
		if len(earlier) > 0 && random.IntN(12) == 0 {
			group := earlier[random.IntN(len(earlier))]
			depend(p, []string{globOf(group), group[random.IntN(len(group))].Name}[random.IntN(2)])
		}
	}
}

// globOf returns the glob that matches all of a group.
func globOf(group []plan) string { return strings.TrimSuffix(group[0].Name, "0") + "*" }

// taskLines returns the plans as a task file.
func taskLines(self string, plans []plan) string {
	var text strings.Builder
	for _, p := range plans {
		if p.Barrier {
			text.WriteString("#SALVO barrier\n")
		}
		fmt.Fprintf(&text, "name=%s cores=%d retries=%d maxtime=%g env=GOMAXPROCS=1", p.Name, p.Cores, p.Retries, p.maxTime().Seconds())
		if p.DependsOn != nil {
			fmt.Fprintf(&text, " depends-on='%s'", strings.Join(p.DependsOn, ","))
		}
		if p.DependsOnEnd != nil {
			fmt.Fprintf(&text, " depends-on-end='%s'", strings.Join(p.DependsOnEnd, ","))
		}
		if p.Licences > 0 {
			fmt.Fprintf(&text, " needs.licence=%d", p.Licences)
		}
		if p.Priority != "" {
			fmt.Fprintf(&text, " start-priority=%s", p.Priority)
		}
		if fmt.Fprintf(&text, " cmd='%s' task '%s'", self, must(json.Marshal(p.conduct))); p.Shell {
			text.WriteString(" && true")
		}
		text.WriteByte('\n')
	}
	return text.String()
}
