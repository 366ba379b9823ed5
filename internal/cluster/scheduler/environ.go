package scheduler

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// patience bounds a question to a scheduler, whose server may be swamped.
const patience = 10 * time.Second

// Environ is an environment of KEY=value entries, in which a scheduler's
// commands are found and run.
type Environ []string

// Get returns the last value of key, or "".
func (e Environ) Get(key string) string {
	for _, entry := range slices.Backward(e) {
		if name, value, _ := strings.Cut(entry, "="); name == key {
			return value
		}
	}
	return ""
}

// count returns the value of key as a whole number, or 0.
func (e Environ) count(key string) int { return wholeNumber(e.Get(key)) }

// wholeNumber returns 0 for text that is no positive number.
func wholeNumber(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}

// names is a set of variables. A name that ends in * stands for all that begin so.
type names []string

func (n names) holds(entry string) bool {
	key, _, _ := strings.Cut(entry, "=")
	return slices.ContainsFunc(n, func(name string) bool {
		prefix, wild := strings.CutSuffix(name, "*")
		return key == name || wild && strings.HasPrefix(key, prefix)
	})
}

func (e Environ) without(n names) Environ { return slices.DeleteFunc(slices.Clone(e), n.holds) }

func (e Environ) only(n names) Environ {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return !n.holds(entry) })
}

// Find returns the path of a scheduler's command, and whether it exists.
func (e Environ) Find(command string) (string, bool) {
	// Grid Engine and LSF may give a job a bare PATH, but say where they are.
	for _, dir := range append(filepath.SplitList(e.Get("PATH")), e.Get("SGE_BINARY_PATH"), e.Get("LSF_BINDIR")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, command)); err == nil {
			return path, true
		}
	}
	return command, false
}

// path is Find for a command whose absence is reported when it is run.
func (e Environ) path(command string) string {
	path, _ := e.Find(command)
	return path
}

// Command is one call of a scheduler's command.
type Command struct {
	Argv    []string
	Dir     string
	Stdin   string        // a file; default none
	Timeout time.Duration // default 10 s
}

// Run returns what a command printed on stdout, also when it fails. The error
// then holds the scheduler's own words.
func (e Environ) Run(ctx context.Context, c Command) (string, error) {
	name := c.Argv[0]
	path, found := e.Find(name)
	if !found {
		return "", fmt.Errorf("%s is not on PATH", name)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, patience))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, c.Argv[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = e, c.Dir, &stdout, &stderr
	if c.Dir != "" {
		cmd.Env = append(slices.Clone(e), "PWD="+c.Dir)
	}
	if c.Stdin != "" {
		file, err := os.Open(c.Stdin)
		if err != nil {
			return "", err
		}
		defer file.Close()
		cmd.Stdin = file
	}
	cmd.WaitDelay = time.Second // a site's wrapper may leave a child holding the pipes
	err := cmd.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // the command itself succeeded
		err = nil
	case ctx.Err() != nil:
		err = fmt.Errorf("%s did not answer: %w", name, ctx.Err())
	default:
		words := cmp.Or(strings.TrimSpace(stderr.String()), strings.TrimSpace(stdout.String()), err.Error())
		err = fmt.Errorf("%s: %s", name, strings.TrimPrefix(words, name+": "))
	}
	return stdout.String(), err
}

func (e Environ) ask(ctx context.Context, argv ...string) (string, error) {
	return e.Run(ctx, Command{Argv: argv})
}

// excerpt quotes text for a message, shortened if it is long.
func excerpt(text string) string {
	const most = 200
	if len(text) > most {
		return strconv.Quote(text[:most]) + "..."
	}
	return strconv.Quote(text)
}
