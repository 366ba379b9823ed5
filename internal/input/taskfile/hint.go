package taskfile

import (
	"fmt"
	"regexp"
	"strings"
)

// This file finds what seems to be meant for Salvo, and is not. A key of letters, digits and
// _ is a shell variable, which a task may well read, so such a line runs and gets a warning.

// meantOption returns how to write what a key seems to ask for, or "". The key is in lower
// case, and may have a _ in place of a hyphen.
func meantOption(key string) string {
	switch key {
	case "after", "afterok", "after_ok", "depend", "depends", "dependson", "depends_on", "depend_on", "dependency", "dependencies",
		"deps", "requires", "needs", "waitfor", "wait_for", "hold_jid":
		return "depends-on=NAME"
	case "afterany", "after_any", "after_end", "dependsonend", "depends_on_end":
		return "depends-on-end=NAME"
	case "priority", "prio", "startpriority", "start_priority":
		return "start-priority=high, normal or low"
	case "nodes", "nnodes", "ranks", "nranks", "ntasks", "mpi", "mpiranks", "mpi_ranks", "mpiprocs":
		return "mpi-ranks=N, which takes as many nodes as the ranks need"
	case "maxmemory", "max_memory", "maxmem", "max_mem", "memory_max":
		return "max-memory=SIZE"
	case "license", "licenses", "licence", "licences", "resource", "resources":
		return "needs.NAME=N"
	case "sweep", "foreach", "for_each", "sweep_table":
		return "sweep-table=FILE"
	case "sweep_array":
		return "sweep-array=1-100"
	case "sweep_values":
		return "sweep-values=A,B"
	case "sweep_lines":
		return "sweep-lines=FILE"
	}
	if strings.HasPrefix(key, "needs_") {
		return "needs.NAME=N"
	}
	return ""
}

// meantByWord is meantOption for a word of a line, as it was typed.
func meantByWord(w word, text string) string {
	key := strings.ReplaceAll(strings.ToLower(w.key), "-", "_")
	if (key == "table" || key == "array") && placeholderLike.MatchString(text[w.end:]) {
		key = "sweep_" + key
	}
	return meantOption(key)
}

var (
	placeholderLike = regexp.MustCompile(`(?:^|[^$])\{[\w./#]*\}`)
	sourceWords     = regexp.MustCompile(` ::::?\+? `)
	needLike        = regexp.MustCompile(`^(?:need|requires?|resources?|uses?|licen[cs]es?)\.[\w-]+=`)
	takesSources    = regexp.MustCompile(`parallel|salvo|\bsem\b|\$`)
)

// mayNeedHint is a quick test that a line passes if Hint finds a key in it that is not in told.
func mayNeedHint(text string, told map[string]bool) bool {
	for {
		equals := strings.IndexByte(text, '=')
		if equals < 0 {
			return false
		}
		start := equals
		for start > 0 && isNameByte(text[start-1]) {
			start--
		}
		if key := text[start:equals]; (start == 0 || isBlank(text[start-1])) && meantOption(key) != "" && !told[key] {
			return true
		}
		text = text[equals+1:]
	}
}

// Hint points to the option that a valid line seems to mean by a shell assignment, and
// returns the key of that. It returns "" if there is none, or only keys that are in told.
func Hint(text string, told map[string]bool) (key, hint string) {
	words, _, explicit := leadingWords(text)
	for i := 0; i < min(len(words), maxOptions) && !explicit; i++ {
		w := words[i]
		if told[w.key] || isCapitals(w.key) || isOption(strings.ToLower(w.key)) || strings.Contains(w.key, "-") {
			continue
		}
		if meant := meantByWord(w, text); meant != "" && !reads(text[w.end:], w.key) {
			return w.key, fmt.Sprintf("%.40s= only sets a shell variable; for the option, write %s. To keep the variable, put cmd= before it", w.key, meant)
		}
	}
	return "", ""
}

// commandHint finds words in a command that seem to be meant for Salvo, or returns "".
func commandHint(text string) string {
	if _, rest, explicit := leadingWords(text); !explicit && needLike.MatchString(text[rest:]) {
		return fmt.Sprintf("%.40s is taken for the command; for a named resource, write needs.NAME=N", needLike.FindString(text[rest:]))
	}
	if !strings.Contains(text, ":::") || !sourceWords.MatchString(text) || takesSources.MatchString(text) {
		return ""
	}
	return "in a task file, ::: is only an argument of the command; for a sweep, start the line with sweep-values=A,B or sweep-lines=FILE"
}
