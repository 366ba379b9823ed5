package submit

import (
	"slices"
	"strings"

	"salvo/internal/cluster/scheduler"
)

// sbatchRivals lists options that settle one matter, and the variables that settle it too,
// without their SBATCH_. Any other long option's variable is its name in capitals.
var sbatchRivals = []struct{ options, variables string }{
	{"-t --time", "TIMELIMIT"},
	{"--mem --mem-per-cpu --mem-per-gpu", "MEM_PER_NODE MEM_PER_CPU MEM_PER_GPU"},
	{"--gres -G --gpus --gpus-per-node --gpus-per-socket --gpus-per-task", "GRES GPUS GPUS_PER_NODE GPUS_PER_SOCKET GPUS_PER_TASK"},
	{"--ntasks-per-node", "EXCLUSIVE CPUS_PER_GPU OVERCOMMIT"},
	{"--requeue --no-requeue", "REQUEUE NO_REQUEUE"},
	{"--switches", "REQ_SWITCH WAIT4SWITCH"},
	{"--bb", "BURST_BUFFER"},
	{"--cpu-freq", "CPU_FREQ_REQ"},
	{"-A", "ACCOUNT"},
	{"-C", "CONSTRAINT"},
	{"-J", "JOB_NAME"},
	{"-M", "CLUSTERS"},
	{"-S", "CORE_SPEC"},
	{"-e", "ERROR"},
	{"-m", "DISTRIBUTION"},
	{"-p", "PARTITION"},
	{"-q", "QOS"},
}

// withoutOverrides drops the variables that sbatch would obey over a directive of the script.
func withoutOverrides(env scheduler.Environ, script string) scheduler.Environ {
	// These would make an array of the main batch job, and keep sbatch from returning.
	dropped := []string{"ARRAY_INX", "WAIT"}
	for line := range strings.Lines(script) {
		directive, ok := strings.CutPrefix(line, slurm{}.prefix()+" ")
		if !ok {
			continue
		}
		for word := range strings.FieldsSeq(directive) {
			option, _, _ := strings.Cut(word, "=")
			if name, long := strings.CutPrefix(option, "--"); long {
				dropped = append(dropped, strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
			} else {
				option = option[:min(len(option), 2)] // its value may follow with no space
			}
			for _, rivals := range sbatchRivals {
				if slices.Contains(strings.Fields(rivals.options), option) {
					dropped = append(dropped, strings.Fields(rivals.variables)...)
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		name, ok := strings.CutPrefix(key, "SBATCH_")
		return ok && slices.Contains(dropped, name)
	})
}
