package taskfile

import (
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file finds the marks of a shell script that was given as a task file. Each
// line of a task file has a shell of its own, so the body of a loop would run once
// with its variable empty, and the line after a cd in the wrong folder.

var (
	hereDocument = regexp.MustCompile(`(?:^|[^<])<<-?[ \t]*['"\\]?[A-Za-z_]{2}`)
	setUp        = regexp.MustCompile(`^(?:cd|pushd|export|unset|set|umask|ulimit|ml|(?:module (?:load|add|use|purge|unload|swap|switch))|(?:conda|mamba|micromamba|source) activate|(?:source|\.) \S*(?:/activate|rc|profile))(?:\s|;|$)`)
)

// endsLikeOpenBlock is a quick test of whether a line may need the next one.
func endsLikeOpenBlock(text string) bool {
	switch text[len(text)-1] {
	case 'o':
		return endsWithWord(text, "do")
	case 'n':
		return endsWithWord(text, "then") || endsWithWord(text, "in")
	case '&':
		return strings.HasSuffix(text, "&&")
	case '{', '(', '|':
		return true
	}
	return false
}

func endsWithWord(text, word string) bool {
	before, found := strings.CutSuffix(text, word)
	return found && (before == "" || strings.IndexByte(" \t;", before[len(before)-1]) >= 0)
}

// openBlock says why the lines after text cannot be tasks, or returns "".
func openBlock(text string) string {
	document := strings.Contains(text, "<<") && hereDocument.MatchString(text)
	if !document && !endsLikeOpenBlock(text) {
		return ""
	}
	options, command, _ := Split(text) // a bad option is reported with its task
	for _, option := range options {
		if option.Key == "shell" {
			return ""
		}
	}
	_, err := parseShell(command + "\n")
	if open := syntax.IsIncomplete(err) || document && err != nil || command == "do" || command == "then"; !open {
		return ""
	}
	return `the command goes on past its line, but each line is a task of its own; join the lines with \ or ;, or run them as a script`
}

func parseShell(command string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(strings.ToValidUTF8(command, "_")), "")
}

// startsLikeSetUp is a quick test for the commonest lines that setUp matches.
func startsLikeSetUp(text string) bool {
	if len(text) < 4 {
		return false
	}
	return text[:3] == "cd " || text[:4] == "expo" || text[:4] == "modu"
}

// loneSetUp warns of a line that only changes its own shell, or returns "".
func loneSetUp(text string) string {
	// A long line, or one that joins commands, is taken to do some work.
	if len(text) > maxPath || strings.ContainsAny(strings.TrimRight(text, "; "), ";&|") {
		return ""
	}
	if _, command, err := Split(text); err != nil || command != text {
		return "" // it has options, so it was written as a task
	}
	advice := "run it before salvo"
	switch {
	case text == "wait":
		return `"wait" waits for no other line, since each line has a shell of its own; write "#SALVO barrier"`
	case startsVariable(text):
		file, err := parseShell(text)
		if err != nil || len(file.Stmts) != 1 {
			return ""
		}
		if call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr); !ok || len(call.Args) > 0 {
			return ""
		}
		advice = "use --env"
	case !setUp.MatchString(text):
		return ""
	case strings.HasPrefix(text, "cd"), strings.HasPrefix(text, "pushd"):
		advice = "use dir="
	case strings.HasPrefix(text, "export"):
		advice = "use --env"
	}
	return fmt.Sprintf("%.60q changes no other line, since each line has a shell of its own; join it to its command with &&, or %s", text, advice)
}
