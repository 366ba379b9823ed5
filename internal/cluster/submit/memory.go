package submit

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"salvo/internal/cluster/scheduler"
)

// memoryRequest matches a directive with which the user asks for memory.
var memoryRequest = regexp.MustCompile(`(?i)--mem([= ]|-per-)|\b(p?v?mem|select)=|^\W*request_?memory`)

// namesMemory reports whether the plan's raw directives, or sbatch's variables, settle its memory.
func (p *Plan) namesMemory(env []string) bool {
	return slices.ContainsFunc(p.Extra, memoryRequest.MatchString) || p.Scheduler == scheduler.Slurm &&
		slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "SBATCH_MEM_PER_") })
}

var (
	pbsMemory = regexp.MustCompile(`(?m)^\s+resources_available\.mem = (\S+)$`)
	pbsCores  = regexp.MustCompile(`(?m)^\s+resources_available\.ncpus = (\d+)$`)
)

// memoryShare returns the bytes to ask for with so many cores, on the schedulers whose
// own default is a hard limit too small for real work. It is 0 on the others. The share
// is that of the node with the least memory a core, so that it rules out no node, less a
// tenth for what the system keeps.
func memoryShare(ctx context.Context, env scheduler.Environ, name string, cores int) int64 {
	var perCore []int64
	add := func(bytes int64, count string) {
		if n, _ := strconv.ParseFloat(count, 64); bytes > 0 && n >= 1 {
			perCore = append(perCore, bytes/int64(n))
		}
	}
	switch name {
	case scheduler.PBSPro:
		answer, _ := env.Run(ctx, scheduler.Command{Argv: []string{"pbsnodes", "-a"}})
		for node := range strings.SplitSeq(answer, "\n\n") {
			if memory, count := pbsMemory.FindStringSubmatch(node), pbsCores.FindStringSubmatch(node); memory != nil && count != nil {
				add(scheduler.ParseMemory(memory[1]), count[1])
			}
		}
	case scheduler.HTCondor:
		answer, _ := env.Run(ctx, scheduler.Command{Argv: []string{"condor_status", "-af", "TotalSlotMemory", "TotalSlotCpus", "-constraint", "DynamicSlot =!= true"}})
		for line := range strings.Lines(answer) {
			memory, count, _ := strings.Cut(strings.TrimSpace(line), " ")
			add(scheduler.ParseMemory(memory+"mb"), count)
		}
		if len(perCore) == 0 { // a pool may have no slots until jobs wait for them
			return int64(cores) << 30
		}
	}
	if len(perCore) == 0 {
		return 0
	}
	return slices.Min(perCore) * int64(cores) / 10 * 9 / mebibyte * mebibyte
}
