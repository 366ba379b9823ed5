package scheduler

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

type gridEngine struct{ env Environ }

func openGridEngine(env Environ) system { return gridEngine{env} }

func (g gridEngine) jobID() string {
	if g.env.count("SGE_TASK_ID") > 0 { // else it is the word "undefined"
		return g.env.Get("JOB_ID") + "." + g.env.Get("SGE_TASK_ID")
	}
	return g.env.Get("JOB_ID")
}

func (g gridEngine) nodes(ctx context.Context) ([]Node, error) {
	nodes := []Node{{Name: hostname(), Cores: g.env.count("NSLOTS")}}
	if g.env.Get("PE_HOSTFILE") != "" {
		var err error
		nodes, err = readHostFile(g.env, "PE_HOSTFILE", func(words []string) int {
			if len(words) == 0 {
				return 0
			}
			return wholeNumber(words[0])
		})
		if err != nil {
			return nil, err
		}
	}
	if requests, err := g.requests(ctx); err == nil {
		perSlot := ParseMemory(cmp.Or(requests["m_mem_free"], requests["h_rss"], requests["h_vmem"], requests["mem_free"]))
		for i := range nodes {
			nodes[i].Memory = perSlot * int64(nodes[i].Cores)
		}
	}
	return markScriptHost(nodes), nil
}

var hardResources = regexp.MustCompile(`(?m)^hard[ _]resource_list:\s*(\S+)`)

// requests returns what the job asked for with -l.
func (g gridEngine) requests(ctx context.Context) (map[string]string, error) {
	answer, err := g.env.ask(ctx, "qstat", "-j", g.env.Get("JOB_ID"))
	if m := hardResources.FindStringSubmatch(answer); m != nil {
		return settings(m[1], ","), nil
	}
	return nil, err
}

// queueLimits matches a queue's default time limits, without those of single hosts.
var queueLimits = regexp.MustCompile(`(?m)^[hs]_rt\s+([^\s,]+)`)

// deadline takes the soft limit as the end too: it kills a job that has remote workers.
func (g gridEngine) deadline(ctx context.Context) (time.Time, error) {
	requests, err := g.requests(ctx)
	if err != nil {
		return time.Time{}, err
	}
	limits := []string{requests["h_rt"], requests["s_rt"]}
	if queue := g.env.Get("QUEUE"); queue != "" {
		// Sites may keep qconf from execution hosts; the request then has to do.
		answer, _ := g.env.ask(ctx, "qconf", "-sq", queue)
		for _, m := range queueLimits.FindAllStringSubmatch(answer, -1) {
			limits = append(limits, m[1])
		}
	}
	var shortest time.Duration
	for _, text := range limits {
		if text == "" || strings.EqualFold(text, "infinity") {
			continue
		}
		limit, err := parseClock(text)
		if err != nil {
			return time.Time{}, err
		}
		shortest = min(cmp.Or(shortest, limit), limit)
	}
	if shortest == 0 {
		return time.Time{}, nil
	}
	// The execution daemon writes this file as it starts the job.
	started, err := os.Stat(filepath.Join(g.env.Get("SGE_JOB_SPOOL_DIR"), "config"))
	if err != nil {
		return time.Time{}, err
	}
	return started.ModTime().Add(shortest), nil
}

func (g gridEngine) launches(worker []string, nodes []Node) []Launch {
	qrsh := g.env.path("qrsh")
	return perNode(g.env, worker, nodes, func(node Node) []string {
		return []string{qrsh, "-inherit", "-nostdin", "-noshell", "-V", node.Name}
	})
}
