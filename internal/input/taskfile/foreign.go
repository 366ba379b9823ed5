package taskfile

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// foreignForm is something that another runner gives a meaning in a command,
// and that bash would read as empty or as text.
type foreignForm struct {
	pattern *regexp.Regexp
	runner  string
	program string // starts that runner; a command that calls it may use its forms
	advice  string
}

// variable matches $NAME and ${NAME}, and captures the name. It leaves out
// ${NAME:-default} and its like, whose author knows that NAME may be unset.
func variable(names string) *regexp.Regexp {
	return regexp.MustCompile(`\$(` + names + `)\b|\$\{(` + names + `)\}`)
}

// foreignPrefixes stand at the start of a line.
var foreignPrefixes = []foreignForm{
	{pattern: regexp.MustCompile(`^\d+,`), runner: "pylauncher", advice: "for a number of cores, start the line with cores=N"},
	{pattern: regexp.MustCompile(`^__barrier__$`), runner: "pylauncher", advice: `write "#SALVO barrier"`},
	{pattern: regexp.MustCompile(`^\[@.*?@\]`), runner: "GREASY", advice: "start the line with dir=PATH"},
	{pattern: regexp.MustCompile(`^\[#.*?#\]`), runner: "GREASY", advice: `put "#SALVO barrier check" after the tasks that it needs`},
}

// foreignWords stand anywhere in a command.
var foreignWords = []foreignForm{
	{variable(`LAUNCHER_JID`), "TACC's launcher", "paramrun", "use $SALVO_TASK_ID"},
	{variable(`LAUNCHER_TSK_ID`), "TACC's launcher", "paramrun", "use $SALVO_SLOT, which counts from 1 on each node, or $SALVO_TASK_ID to name a file"},
	{variable(`LAUNCHER_(?:NPROCS|NHOSTS|PPN|NJOBS)`), "TACC's launcher", "paramrun", "write the number"},
	{regexp.MustCompile(`PYL(?:_ID|TID)`), "pylauncher", "", "use ${SALVO_TASK_ID}, which counts from 1"},
	{regexp.MustCompile(`PYL_MPIEXEC`), "pylauncher", "", "write the command that starts the ranks"},
	{variable(`DISBATCH_(?:TASKID|STREAM_INDEX|REPEAT_INDEX)(?:_ZP)?`), "disBatch", "disBatch", "use $SALVO_TASK_ID, which counts from 1, or {} with --array"},
	{variable(`HQ_(?:TASK_ID|ENTRY)`), "HyperQueue", "hq", "use {} in a sweep, or $SALVO_TASK_ID, which counts from 1"},
	{variable(`HQ_JOB_ID`), "HyperQueue", "hq", "use $SALVO_JOB_ID"},
	{variable(`PARALLEL_SEQ`), "GNU parallel", "parallel", "use $SALVO_TASK_ID"},
	{variable(`PARALLEL_JOBSLOT`), "GNU parallel", "parallel", "use $SALVO_SLOT"},
}

// mayHoldForeignWord is a quick test that text passes if it has any of foreignWords.
func mayHoldForeignWord(text string) bool {
	return strings.Contains(text, "PYL") || strings.IndexByte(text, '$') >= 0 &&
		(strings.Contains(text, "LAUNCHER_") || strings.Contains(text, "DISBATCH_") || strings.Contains(text, "HQ_") || strings.Contains(text, "PARALLEL_"))
}

// ForeignWord says why a command that was written for another runner would go
// wrong here, and what to write instead. It returns "" for any other command.
func ForeignWord(command string) string {
	if !mayHoldForeignWord(command) {
		return ""
	}
	return findForeign(foreignWords, command)
}

func findForeign(forms []foreignForm, text string) string {
	for _, form := range forms {
		for _, match := range form.pattern.FindAllStringSubmatch(text, -1) {
			if name := strings.Join(match[1:], ""); name == "" || !MayBeSet(name, text) && !strings.Contains(text, form.program+" ") {
				return fmt.Sprintf("%.40q is written for %s, and means nothing to Salvo; %s", match[0], form.runner, form.advice)
			}
		}
	}
	return ""
}

// MayBeSet reports whether a variable could have a value when a command reads
// it: the command may assign it, or this process has it to hand down.
func MayBeSet(name, command string) bool {
	if _, set := os.LookupEnv(name); set {
		return true
	}
	return Assigns(command, name)
}

// Assigns reports whether shell code may give a variable a value, by NAME=, or
// as the variable of a loop or of read.
func Assigns(code, name string) bool {
	if strings.Contains(code, name+"=") {
		return true
	}
	loops := strings.Contains(code, "for ") || strings.Contains(code, "read ")
	return loops && (strings.Contains(code, " "+name+" ") || strings.Contains(code, " "+name+";"))
}
