package taskfile

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"salvo/internal/units"
	"salvo/schema"
)

const (
	maxNeeds        = 16 // of one task
	maxResourceName = 64
	maxCount        = 1 << 53 // of a named resource

	// needsPrefix starts the key of an option that draws on a named resource.
	needsPrefix = "needs."
)

var gpuFraction = regexp.MustCompile(`^(\d{0,4}\.\d{1,20}|\d{1,4}/[1-9]\d{0,3})$`)

// setGPUs reads a number of devices, or a share of one.
func setGPUs(task *schema.Task, value string) error {
	task.GPUs, task.GPUShare = 0, 0
	if strings.Trim(value, "+-0123456789") == "" {
		return setCount(&task.GPUs, value, 0, maxGPUs)
	} else if !gpuFraction.MatchString(value) {
		return fmt.Errorf("%.40q is not a whole number, or a share of one GPU such as 1/3 or 0.25", value)
	}
	if numerator, denominator, found := strings.Cut(value, "/"); found {
		value = numerator + ".0" // or a leading 0 would mean octal
		return setGPUFraction(task, new(big.Rat).Quo(exact(value), exact(denominator)))
	}
	return setGPUFraction(task, exact(value))
}

// exact reads a decimal number that gpuFraction has accepted.
func exact(decimal string) *big.Rat {
	number, _ := new(big.Rat).SetString(decimal)
	return number
}

func setGPUFraction(task *schema.Task, gpus *big.Rat) error {
	switch {
	case gpus.IsInt():
		return setCount(&task.GPUs, gpus.Num().String(), 0, maxGPUs)
	case gpus.Cmp(big.NewRat(1, 1)) > 0:
		return errors.New("a share never spans two GPUs: ask for less than 1, or for a whole number")
	case gpus.Cmp(big.NewRat(1, schema.MaxGPUShares)) < 0:
		return fmt.Errorf("the smallest share is 1/%d", schema.MaxGPUShares)
	}
	parts := new(big.Int).Mul(gpus.Num(), big.NewInt(int64(schema.WholeGPU)))
	task.GPUShare = schema.GPUShare(parts.Quo(parts, gpus.Denom()).Int64())
	return nil
}

// ParseAmount reads the name of a resource, in any letter case, and a count or a size.
func ParseAmount(name, value string) (schema.Amount, error) {
	amount := schema.Amount{Name: strings.ToLower(name)}
	foreign := func(c rune) bool { return c >= 0x80 || !isNameByte(byte(c)) && c != '-' && c != '.' }
	if name == "" || len(name) > maxResourceName || strings.ContainsFunc(name, foreign) {
		return amount, fmt.Errorf("a resource's name has 1 to %d letters, digits, dots, hyphens or underscores", maxResourceName)
	}
	var err error
	if amount.N, err = strconv.ParseInt(value, 10, 64); err != nil {
		amount.N, err = units.ParseSize(value)
		amount.Size = true
	}
	if err != nil || amount.N < 0 || amount.N > maxCount {
		return amount, fmt.Errorf("%.40q is not a whole number, or a size such as 50G", value)
	}
	return amount, nil
}

// setNeed reads needs.NAME=N. An amount of 0 needs nothing.
func setNeed(task *schema.Task, name, value string) error {
	amount, err := ParseAmount(name, value)
	if err != nil || amount.N == 0 {
		return err
	}
	if task.Needs = task.Needs.With(schema.AmountsOf(amount)); strings.Count(string(task.Needs), ",") == maxNeeds {
		return fmt.Errorf("more than %d resources", maxNeeds)
	}
	return nil
}

// CheckMemory says why a task's max-memory= is invalid, once it has all its defaults. A default
// for max-memory makes no task invalid: it applies to those that ask for less.
func CheckMemory(task, defaults *schema.Task) error {
	switch {
	case task.MaxMemory == 0, task.MaxMemory == defaults.MaxMemory:
	case task.Memory == 0:
		return errors.New("max-memory: it needs a memory= to grow from")
	case task.MaxMemory < task.Memory:
		return fmt.Errorf("max-memory: %s is less than its memory of %s", units.ExactSize(task.MaxMemory), units.ExactSize(task.Memory))
	}
	return nil
}

// WithPriority gives a line a priority, unless it names its own or is invalid.
func WithPriority(text string, priority schema.Priority) string {
	task, err := Parse(text, schema.Task{})
	if err != nil {
		return text
	}
	words := []string{"start-priority=" + priority.String()}
	if !isBare(text) {
		options, _, _ := Split(text) // Parse has accepted it
		for _, option := range options {
			if option.Key == "start-priority" {
				return text
			}
			words = append(words, option.Key+"="+option.raw)
		}
	}
	return Join(words, task.Command)
}
