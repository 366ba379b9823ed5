package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"salvo/internal/input/taskfile"
	"salvo/internal/units"
	"salvo/schema"
)

// defaultFlags holds what a task gets where its line does not say.
type defaultFlags struct {
	cores, retries    int
	ranks             int
	gpus              string
	memory, maxMemory sizeValue
	priority          priorityValue
	resources         resourceFlags
	maxTime           timeValue
	shell, resident   string
	env               []string
}

func (f *defaultFlags) register(flags *pflag.FlagSet) {
	flags.IntVar(&f.cores, "cores", 1, "give `N` cores to each task that does not say")
	flags.Var(&f.memory, "memory", "reserve and limit memory for each task that does not say, such as 2G")
	flags.Var(&f.maxMemory, "max-memory", "double a task's memory after it dies of it, up to this size")
	flags.StringVar(&f.gpus, "gpus", "", "give `N` GPUs, or a share of one such as 1/4, to each task that does not say")
	flags.IntVar(&f.ranks, "mpi-ranks", 0, "run each task that does not say as `N` MPI ranks, each with its cores, memory and GPUs")
	flags.Var(&f.maxTime, "maxtime", "limit the time of each task that does not say, such as 90 or 2h30m")
	flags.IntVar(&f.retries, "retries", 0, "try a failed task up to `N` more times, unless it says otherwise")
	flags.Var(&f.priority, "start-priority", "the priority of each task that does not say")
	f.resources.register(flags)
	flags.StringVar(&f.shell, "shell", "default", "run commands with the shell at `PATH`; default is bash, and none splits at blanks")
	flags.StringVar(&f.resident, "resident", "", "keep `PROGRAM` running in each slot, and write it each task's values as a line")
	flags.StringArrayVar(&f.env, "env", nil, "set `KEY=VALUE` for every task; may be a list, or repeated")
}

// task returns the defaults for taskfile.Parse, held to the limits of a line's
// own options.
func (f *defaultFlags) task() (schema.Task, error) {
	task := schema.Task{Resources: schema.Resources{Memory: int64(f.memory)}, MaxTime: time.Duration(f.maxTime)}
	task.MaxMemory, task.Priority = int64(f.maxMemory), schema.Priority(f.priority)
	if task.MaxMemory > 0 && task.MaxMemory < task.Memory {
		return task, errors.New("--max-memory is less than --memory")
	}
	options := [][2]string{
		{"cores", strconv.Itoa(f.cores)}, {"gpus", cmp.Or(f.gpus, "0")}, {"retries", strconv.Itoa(f.retries)}, {"shell", f.shell},
	}
	if f.ranks != 0 {
		options = append(options, [2]string{"mpi-ranks", strconv.Itoa(f.ranks)})
	}
	if err := taskfile.Set(&task, "resident-program", cmp.Or(f.resident, "none")); err != nil {
		return schema.Task{}, fmt.Errorf("--resident: %w", err)
	}
	for _, list := range f.env {
		options = append(options, [2]string{"env", list})
	}
	for _, option := range options {
		if err := taskfile.Set(&task, option[0], option[1]); err != nil {
			return schema.Task{}, fmt.Errorf("--%s: %w", option[0], err)
		}
	}
	return task, f.resources.validate()
}

// timeValue is a TIME flag. Set reads back exactly what String gives, and takes
// "none" for 0.
type timeValue time.Duration

func (v *timeValue) Set(text string) error { return setLimit(v, text, units.ParseTime) }
func (v *timeValue) String() string        { return limitText(time.Duration(*v), units.ExactTime) }
func (v *timeValue) Type() string          { return "TIME" }

// batchTimeValue is a TIME flag for the limit of a batch job, which needs a unit.
type batchTimeValue struct{ *timeValue }

func (v batchTimeValue) Set(text string) error {
	return setLimit(v.timeValue, text, units.ParseBatchTime)
}

// sizeValue is a SIZE flag, in bytes, with the same promises as timeValue.
type sizeValue int64

func (v *sizeValue) Set(text string) error { return setLimit(v, text, units.ParseSize) }
func (v *sizeValue) String() string        { return limitText(int64(*v), units.ExactSize) }
func (v *sizeValue) Type() string          { return "SIZE" }

func setLimit[V, T ~int64](v *V, text string, parse func(string) (T, error)) error {
	if strings.EqualFold(text, "none") {
		text = "0"
	}
	limit, err := parse(text)
	if err == nil {
		*v = V(limit)
	}
	return err
}

// limitText writes no limit as 0, which pflag leaves out of the help.
func limitText[T ~int64](limit T, format func(T) string) string {
	if limit == 0 {
		return "0"
	}
	return format(limit)
}
