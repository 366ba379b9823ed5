package taskfile

import (
	"fmt"
	"slices"
	"strings"
)

var optionKeys = []string{
	"name", "labels", "cores", "memory", "gpus", "maxtime", "retries", "env", "shell", "dir",
	"depends-on", "depends-on-end", "needs.NAME", "max-memory", "mpi-ranks", "start-priority", "resident-program", "resident-values",
	"sweep-array", "sweep-values", "sweep-lines", "sweep-table", "sweep-header", "sweep-batch", "cmd",
}

// synonyms holds what schedulers and other runners call the options.
var synonyms = map[string]string{
	"cpu": "cores", "cpus": "cores", "ncpus": "cores", "ncores": "cores", "mem": "memory", "ngpus": "gpus",
	"walltime": "maxtime", "timelimit": "maxtime", "timeout": "maxtime", "retry": "retries",
	"jobname": "name", "taskname": "name", "command": "cmd",
}

var separators = strings.NewReplacer("-", "", "_", "")

func unknownOption(w word) error {
	if near := nearMiss(w); near != "" {
		return fmt.Errorf("unknown option %.40q (did you mean %q?)", w.key, near)
	}
	if meant := meantByWord(w, ""); meant != "" && !isCapitals(w.key) {
		return fmt.Errorf("unknown option %.40q (write %s)", w.key, meant)
	}
	if isCapitals(w.key) {
		return fmt.Errorf("unknown option %.40q (to set a variable, write env=%.40[1]s=VALUE or move it after cmd=)", w.key)
	}
	return fmt.Errorf("unknown option %.40q (there are %s)", w.key, strings.Join(optionKeys, ", "))
}

// isNoCommand reports whether the shell could only fail at a word that is no option: a
// hyphen keeps it from being an assignment, and it is no path either.
func isNoCommand(w word) bool {
	return isLetter(w.key[0]) && strings.Contains(w.key, "-") && (!strings.Contains(w.raw, "/") || meantByWord(w, "") != "")
}

// nearMiss returns the option that w was probably meant to be, or "". It is
// narrow, because the other reading is a shell variable: game, fname, dirs,
// name2 and codes=abc are no misses.
func nearMiss(w word) string {
	hyphened := strings.Contains(w.key, "-")
	if len(w.key) < 3 || len(w.key) > 12 && !hyphened {
		return ""
	}
	key := separators.Replace(strings.ToLower(w.key))
	option := synonyms[key]
	// A variable such as depends_on stays one, and Hint points to the option.
	misses := func(option string) bool {
		if strings.ContainsAny(option, "-.") {
			return hyphened && isSlip(key, strings.ReplaceAll(option, "-", ""))
		}
		return isSlip(key, option)
	}
	if i := slices.IndexFunc(optionKeys, misses); i >= 0 {
		option = optionKeys[i]
	}
	switch option {
	case "cores", "memory", "gpus", "maxtime", "retries":
		if value := strings.TrimLeft(w.raw, `"'`); value == "" || isLetter(value[0]) || value[0] == '/' {
			return ""
		}
	}
	return option
}

// isSlip reports whether key is option but for one slip of the fingers. The
// shorter the option, the fewer slips count.
func isSlip(key, option string) bool {
	if key == "" || key[0] != option[0] || isDigit(key[len(key)-1]) {
		return false
	}
	same := 0
	for same < min(len(key), len(option)) && key[same] == option[same] {
		same++
	}
	k, o := key[same:], option[same:]
	swapped := len(k) > 1 && len(o) > 1 && k[0] == o[1] && k[1] == o[0] && k[2:] == o[2:]
	dropped := o != "" && k == o[1:]
	added := k != "" && k[1:] == o
	changed := k != "" && o != "" && k[1:] == o[1:]
	return k == o || swapped || dropped && len(option) > 3 || (added || changed) && len(option) > 4
}
