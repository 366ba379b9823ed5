package check

import (
	"fmt"
	"regexp"

	"salvo/schema"
	"salvo/worker/direct"
)

// startSample is how many tasks are tried for a direct start.
const startSample = 10_000

// preamble matches a command that prepares the environment, at the start of a line.
// One with a variable or a quote may differ between tasks.
var preamble = regexp.MustCompile(`^\s*((?:module +(?:load|add|purge)|ml|source|\.|(?:conda|mamba|micromamba) +activate)(?: +[\w./+@=~:-]+)*) *(?:&&|;)`)

// Starts says how tasks would be started.
type Starts struct {
	Tried  uint64 `json:"tried"`  // the first valid tasks
	Direct uint64 `json:"direct"` // those of them that need no shell

	scope    *direct.Scope // nil if every line goes to bash
	obstacle error         // says why
	tasks    uint64
	preamble string // with which every task so far begins
}

// NewStarts returns a Starts for a job with the KEY=value entries of env.
func NewStarts(env []string) *Starts {
	s := &Starts{}
	s.scope, s.obstacle = direct.NewScope(env)
	return s
}

// Add counts a valid task.
func (s *Starts) Add(task schema.Task) {
	if s.tasks++; s.tasks == 1 || s.preamble != "" {
		match := preamble.FindStringSubmatch(task.Command)
		if match == nil || s.tasks > 1 && match[1] != s.preamble {
			s.preamble = ""
		} else {
			s.preamble = match[1]
		}
	}
	if s.Tried == startSample {
		return
	}
	s.Tried++
	if task.Ranks > 0 && task.Shell != schema.ShellNone {
		return
	}
	if task.Shell == schema.ShellNone || task.Resident != "" {
		s.Direct++
	} else if task.Shell == "" && s.scope != nil {
		if _, ok := s.scope.Plan(task.Command, "/job", task.Env); ok {
			s.Direct++
		}
	}
}

// Advice returns what would make the tasks start sooner.
func (s *Starts) Advice() (advice []string) {
	if s.obstacle != nil && s.Direct < s.Tried {
		advice = append(advice, "every task would start through bash, which slows short ones: "+s.obstacle.Error())
	}
	if s.tasks > 1 && s.preamble != "" {
		advice = append(advice, fmt.Sprintf("every task begins with %.200q: run that once before salvo, as in the job script, and the tasks inherit the variables that it exports", s.preamble))
	}
	return advice
}
