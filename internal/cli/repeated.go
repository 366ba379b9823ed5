package cli

// joinedValue is a text flag whose repeats add up, where pflag would keep only
// the last. An empty value drops those before it.
type joinedValue struct {
	text *string
	join func(earlier, next string) string
}

// listValue returns a flag for a list with commas.
func listValue(list *string) joinedValue {
	return joinedValue{list, func(earlier, next string) string { return earlier + "," + next }}
}

// commandsValue returns a flag for shell commands, of which each runs if those
// before it succeeded. The line ends close a comment that a command may end with.
func commandsValue(script *string) joinedValue {
	return joinedValue{script, func(earlier, next string) string { return "( " + earlier + "\n) && ( " + next + "\n)" }}
}

func (v joinedValue) String() string { return *v.text }
func (v joinedValue) Type() string   { return "string" }

func (v joinedValue) Set(text string) error {
	if *v.text != "" && text != "" {
		text = v.join(*v.text, text)
	}
	*v.text = text
	return nil
}
