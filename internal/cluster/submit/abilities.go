package submit

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"

	"salvo/internal/cluster/scheduler"
)

// arrayLimits says how to ask a scheduler for the size of its largest array.
var arrayLimits = map[string]struct {
	argv    []string
	pattern *regexp.Regexp
}{
	scheduler.Slurm:      {[]string{"scontrol", "show", "config"}, regexp.MustCompile(`(MaxArraySize|max_array_tasks)\s*=\s*(\d+)`)},
	scheduler.GridEngine: {[]string{"qconf", "-sconf"}, regexp.MustCompile(`(max_aj_tasks)\s+([1-9]\d*)`)},
	scheduler.Torque:     {[]string{"qstat", "-Bf"}, regexp.MustCompile(`(max_job_array_size) = ([1-9]\d*)`)},
	scheduler.PBSPro:     {[]string{"qstat", "-Bf"}, regexp.MustCompile(`(max_array_size) = ([1-9]\d*)`)},
	scheduler.LSF:        {[]string{"bparams", "-a"}, regexp.MustCompile(`(MAX_JOB_ARRAY_SIZE) = ([1-9]\d*)`)},
}

// largestArray returns how many elements an array that counts from 1 may have, and
// the setting that says so. It is math.MaxInt where the scheduler names no limit.
func largestArray(ctx context.Context, env scheduler.Environ, name string) (most int, setting string) {
	most = math.MaxInt
	limit, known := arrayLimits[name]
	if !known {
		return most, ""
	}
	answer, _ := env.Run(ctx, scheduler.Command{Argv: limit.argv})
	for _, m := range limit.pattern.FindAllStringSubmatch(answer, -1) {
		n, _ := strconv.Atoi(m[2])
		if m[1] == "MaxArraySize" { // one more than the highest index
			n = max(n-1, 0)
		}
		if n < most {
			most, setting = n, m[1]
		}
	}
	return most, setting
}

var versionNumber = regexp.MustCompile(`(\d+)\.(\d+)`)

// versionAtLeast reports whether a command says that it is of that version or a later one.
func versionAtLeast(ctx context.Context, env scheduler.Environ, command string, major, minor int) bool {
	answer, _ := env.Run(ctx, scheduler.Command{Argv: []string{command, "--version"}})
	m := versionNumber.FindStringSubmatch(answer)
	if m == nil {
		return false
	}
	hasMajor, _ := strconv.Atoi(m[1])
	hasMinor, _ := strconv.Atoi(m[2])
	return slices.Compare([]int{hasMajor, hasMinor}, []int{major, minor}) >= 0
}

// forbidsGetenv reports whether an HTCondor pool refuses jobs that take the whole environment along.
func forbidsGetenv(ctx context.Context, env scheduler.Environ) bool {
	answer, _ := env.Run(ctx, scheduler.Command{Argv: []string{"condor_config_val", "SUBMIT_ALLOW_GETENV"}})
	return regexp.MustCompile(`(?i)^\s*(false|0)\s*$`).MatchString(answer)
}
