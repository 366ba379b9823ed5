package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

type htCondor struct{ env Environ }

func openHTCondor(env Environ) system { return htCondor{env} }

// Follows reports whether env is that of a node other than the first in
// HTCondor's parallel universe.
func Follows(env []string) bool { return Environ(env).count("_CONDOR_PROCNO") > 0 }

// ad reads the ClassAd in the file that variable names. Its keys are in lower
// case, since their case means nothing, and its strings have lost their quotes.
func (h htCondor) ad(variable string) (map[string]string, error) {
	text, err := os.ReadFile(h.env.Get(variable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	ad := map[string]string{}
	for key, value := range settings(string(text), "\n") {
		ad[strings.ToLower(key)] = strings.Trim(value, `"`)
	}
	return ad, nil
}

func (h htCondor) jobID() string {
	job, err := h.ad("_CONDOR_JOB_AD")
	if err != nil {
		return "" // nodes reports it
	}
	return job["clusterid"] + "." + job["procid"]
}

// nodes returns this slot, or in the parallel universe all of the job's.
func (h htCondor) nodes(context.Context) ([]Node, error) {
	job, err := h.ad("_CONDOR_JOB_AD")
	if err != nil {
		return nil, err
	}
	slot, err := h.ad("_CONDOR_MACHINE_AD")
	if err != nil {
		return nil, err
	}
	grant := Node{
		Name:   hostname(),
		Cores:  wholeNumber(slot["cpus"]),
		Memory: int64(wholeNumber(slot["memory"])) * mebibyte,
		GPUs:   cmp.Or(wholeNumber(slot["gpus"]), NoGPUs),
	}
	if grant.Cores == 0 {
		return nil, fmt.Errorf("%s: cannot read Cpus = %s", h.env.Get("_CONDOR_MACHINE_AD"), excerpt(slot["cpus"]))
	}
	count, own := h.env.count("_CONDOR_NPROCS"), h.env.count("_CONDOR_PROCNO")
	if count < 2 {
		grant.Local = true
		return []Node{grant}, nil
	}
	slots := strings.Split(job["allremotehosts"], ",")
	if len(slots) != count || own >= count {
		return nil, fmt.Errorf("cannot read AllRemoteHosts = %s as %d slots", excerpt(job["allremotehosts"]), count)
	}
	nodes := make([]Node, count)
	for i, name := range slots { // the slot's name, because slots may share a host
		nodes[i] = grant
		nodes[i].Name, nodes[i].Local = name, i == own
	}
	return nodes, nil
}

// runtimeLimits are the attributes in which HTCondor and its sites keep a job's time limit, in seconds.
var runtimeLimits = []string{"allowedexecuteduration", "allowedjobduration", "maxruntime", "requestruntime"}

func (h htCondor) deadline(context.Context) (time.Time, error) {
	job, err := h.ad("_CONDOR_JOB_AD")
	if err != nil {
		return time.Time{}, err
	}
	shortest := 0
	for _, key := range runtimeLimits {
		if limit := wholeNumber(job[key]); limit > 0 {
			shortest = min(cmp.Or(shortest, limit), limit)
		}
	}
	if shortest == 0 {
		return time.Time{}, nil
	}
	start, ok := unixTime(job["jobcurrentstartdate"])
	if !ok {
		return time.Time{}, errors.New("its ad has no JobCurrentStartDate")
	}
	return start.Add(time.Duration(shortest) * time.Second), nil
}

// launches has nothing to start: HTCondor runs the job's command in every slot.
func (htCondor) launches([]string, []Node) []Launch { return nil }
