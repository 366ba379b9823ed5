package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"salvo/internal/input/taskfile"
	"salvo/internal/node/slots"
	"salvo/internal/units"
	"salvo/schema"
)

// maxDeclared bounds the names of one flag.
const maxDeclared = 64

// resourceFlags declare the named resources of a job.
type resourceFlags struct{ shared, node amountsValue }

func (f *resourceFlags) register(flags *pflag.FlagSet) {
	flags.Var(&f.shared, "resource", "let the tasks of the whole job share N of NAME, such as license=4; may be a list, or repeated")
	flags.Var(&f.node, "node-resource", "give each node N of NAME, such as scratch=500G; may be a list, or repeated")
}

func (f *resourceFlags) declared() slots.Declared {
	return slots.Declared{Shared: schema.Amounts(f.shared), Node: schema.Amounts(f.node)}
}

func (f *resourceFlags) validate() error {
	for amount := range schema.Amounts(f.shared).All() {
		if _, both := schema.Amounts(f.node).Find(amount.Name); both {
			return fmt.Errorf("%s is in both --resource and --node-resource: it is either the job's or each node's", amount.Name)
		}
	}
	return nil
}

// keepStored puts a job's stored resources under those that were given, so that to change one drops no other.
func (f *resourceFlags) keepStored(stored map[string][]string) error {
	for name, value := range map[string]*amountsValue{"resource": &f.shared, "node-resource": &f.node} {
		if err := value.Set(strings.Join(stored[name], ",") + "," + value.String()); err != nil {
			return fmt.Errorf("--%s, with the job's stored settings: %w", name, err)
		}
	}
	return nil
}

// amountsValue is a flag that takes NAME=N, or a list of such. A name's last amount holds.
type amountsValue schema.Amounts

func (v *amountsValue) Type() string { return "NAME=N" }

func (v *amountsValue) String() string {
	var items []string
	for amount := range schema.Amounts(*v).All() {
		items = append(items, amount.Name+"="+units.Amount(amount.N, amount.Size))
	}
	return strings.Join(items, ",")
}

func (v *amountsValue) Set(text string) error {
	for item := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
		name, value, found := strings.Cut(item, "=")
		if !found {
			return errors.New("write NAME=N, as in license=4 or scratch=500G")
		}
		amount, err := taskfile.ParseAmount(strings.TrimPrefix(strings.TrimSpace(name), "needs."), strings.TrimSpace(value))
		if err != nil {
			return err
		}
		if *v = amountsValue(schema.Amounts(*v).With(schema.AmountsOf(amount))); strings.Count(string(*v), ",") == maxDeclared {
			return fmt.Errorf("more than %d resources", maxDeclared)
		}
	}
	return nil
}

// priorityValue is the flag --start-priority.
type priorityValue schema.Priority

func (v *priorityValue) Type() string   { return "high|normal|low" }
func (v *priorityValue) String() string { return schema.Priority(*v).String() }

func (v *priorityValue) Set(text string) error {
	var task schema.Task
	err := taskfile.Set(&task, "start-priority", text)
	*v = priorityValue(task.Priority)
	return err
}

// register adds the flag for a command that changes no priority without it.
func (v *priorityValue) register(flags *pflag.FlagSet, usage string) {
	flags.VarPF(v, "start-priority", "", usage).DefValue = ""
}

// ifGiven returns the priority, or nil if the flag was not given.
func (v *priorityValue) ifGiven(flags *pflag.FlagSet) *schema.Priority {
	if !flags.Changed("start-priority") {
		return nil
	}
	return new(schema.Priority(*v))
}

// maxUrgentAhead is how many lines of one add may pass the bound on a job's backlog for being urgent.
const maxUrgentAhead = 1 << 16

// prioritize gives lines a priority, unless that is nil, and reports whether any is then urgent.
func prioritize(lines []schema.Line, priority *schema.Priority) (urgent bool) {
	for i := range lines {
		line := &lines[i]
		if priority != nil && line.Fault == "" {
			line.Text = taskfile.WithPriority(line.Text, *priority)
		}
		if !urgent {
			task, _ := taskfile.Parse(line.Text, schema.Task{}) // an invalid task has no priority
			urgent = task.Priority == schema.High
		}
	}
	return urgent
}
