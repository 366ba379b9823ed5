package spawn

// Command is one simple command of a list.
type Command struct {
	Action
	Program Program // of a builtin, only the Redirects count
	// Fallback takes the place of a command that cannot start, with the descriptors
	// that it had before its redirections. That of Enter takes the place of the
	// whole rest of the list.
	Fallback Program
}

// Action says when a command runs, and what it does.
type Action struct {
	Join    Join
	Builtin Builtin
	Operand string
	Negated bool   // a builtin's success and failure are swapped
	InPlace bool   // the list's own process runs this last command, and makes no child
	Text    string // names the command in a message
}

// Join is the operator before a command.
type Join uint8

// The operators. The first command of a list has Then.
const (
	Then Join = iota // ;
	And              // &&
	Or               // ||
	Pipe             // |
)

// Builtin is what a command does in place of running a program.
type Builtin uint8

// The builtins. Those from Exists on test the file that the Operand names.
const (
	External Builtin = iota
	Succeed
	Write // the Operand, of at most MaxWrite bytes, to stdout
	Enter // the folder that the Operand names; never in a pipeline
	Exists
	IsFile
	IsFolder
	HasContent
)

// MaxWrite is what the smallest pipe holds. A stage of a pipeline writes before
// its reader has been started.
const MaxWrite = 4096
