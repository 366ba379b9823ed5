package slots

import (
	"fmt"
	"strings"

	"salvo/internal/units"
	"salvo/schema"
)

// MaxKinds bounds the kinds of task that need named resources. Each costs a queue, and a pull on each worker.
const MaxKinds = 256

// Declared is the named resources of a job. No name is in both.
type Declared struct {
	Shared schema.Amounts // by the whole job
	Node   schema.Amounts // that each node has, unless its worker says otherwise
}

// Split moves those of a task's Needs that the whole job shares to its Shared.
func (d Declared) Split(task *schema.Task) {
	if task.Needs == "" || d.Shared == "" {
		return
	}
	isShared := func(need schema.Amount) bool {
		_, shared := d.Shared.Find(need.Name)
		return shared
	}
	task.Shared = task.Needs.Select(isShared)
	task.Needs = task.Needs.Select(func(need schema.Amount) bool { return !isShared(need) })
}

// Refusal says why a task that was Split can never have its named resources, or returns "".
// node is what the messages call the node that has Node.
func (d Declared) Refusal(task Demand, node string) string {
	if task.Shared == "" && task.Needs == "" {
		return ""
	}
	var reasons []string
	check := func(needs, has schema.Amounts, owner string) {
		for need := range needs.All() {
			switch have, declared := has.Find(need.Name); {
			case !declared:
				reasons = append(reasons, fmt.Sprintf("%s, which is not declared (%s)", DescribeNeed(need), d.advice(need)))
			case have.N > 0 && have.Size != need.Size:
				reasons = append(reasons, fmt.Sprintf("%s and %s has %s: give both a unit, or neither", DescribeNeed(need), owner, units.Amount(have.N, have.Size)))
			case need.N > have.N:
				reasons = append(reasons, fmt.Sprintf("%s and %s has %s", DescribeNeed(need), owner, units.Amount(have.N, have.Size)))
			}
		}
	}
	check(task.Shared, d.Shared, "the job")
	check(task.Needs, d.Node, node)
	return strings.Join(reasons, "; ")
}

// mistakesUnit reports whether a need is a size where a count is declared, or the reverse.
func mistakesUnit(needs, has schema.Amounts) bool {
	for need := range needs.All() {
		if have, _ := has.Find(need.Name); have.N > 0 && have.Size != need.Size {
			return true
		}
	}
	return false
}

func (d Declared) advice(need schema.Amount) string {
	var names []string
	for amount := range d.Shared.Plus(d.Node).All() {
		names = append(names, amount.Name)
	}
	if near := units.Nearest(need.Name, names); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Sprintf("give --resource %s=N for the whole job, or --node-resource %[1]s=N for each node", need.Name)
}

// DescribeNeed returns an amount as a task's option.
func DescribeNeed(need schema.Amount) string {
	return "needs." + need.Name + "=" + units.Amount(need.N, need.Size)
}

// Kinds holds the kinds of task with named resources that a job has met, up to MaxKinds.
type Kinds map[Kind]bool

// TooManyKinds is the reason for refusing a task that Kinds does not admit.
var TooManyKinds = fmt.Sprintf("the job has %d kinds of task with needs.NAME= already, which is the limit: "+
	"use fewer sets of names, or fewer sizes of cores= and memory= with them", MaxKinds)

// Admit reports whether the kind of a demand is within the limit.
func (k Kinds) Admit(d Demand) bool {
	if d.Needs == "" && d.Shared == "" {
		return true
	}
	kind := KindOf(d)
	if len(k) < MaxKinds {
		k[kind] = true
	}
	return k[kind]
}
