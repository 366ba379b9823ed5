package cli

import (
	"slices"

	"github.com/spf13/pflag"
)

// typedFlags keeps flags as the user typed them, to pass on to another command.
type typedFlags []typedFlag

type typedFlag struct{ name, value string }

// watch records each later use of the flags that are now in the set.
func (t *typedFlags) watch(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() != "bool" && slices.Contains([]string{"0", "0s", "[]"}, flag.DefValue) {
			flag.DefValue = "" // pflag knows these for zero only in its own types
		}
		flag.Value = watchedValue{flag.Value, flag.Name, t}
	})
}

// args returns the flags that keep accepts, in the order typed.
func (t typedFlags) args(keep func(name string) bool) []string {
	var args []string
	for _, flag := range t {
		if keep(flag.name) {
			args = append(args, "--"+flag.name+"="+flag.value)
		}
	}
	return args
}

type watchedValue struct {
	pflag.Value
	name  string
	typed *typedFlags
}

func (v watchedValue) Set(text string) error {
	*v.typed = append(*v.typed, typedFlag{v.name, text})
	return v.Value.Set(text)
}

func (v watchedValue) IsBoolFlag() bool { return v.Type() == "bool" }

// unwatched returns a flag's own value, which may have more methods.
func unwatched(value pflag.Value) pflag.Value {
	if watched, is := value.(watchedValue); is {
		return watched.Value
	}
	return value
}
