package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/syntax"
)

// ask runs a command that reads no input.
func ask(args ...string) (exit int, stdout, stderr string) {
	var out, messages strings.Builder
	exit = (&App{Stdout: &out, Stderr: &messages}).Main(args)
	return exit, out.String(), messages.String()
}

func visibleCommands() []*cobra.Command {
	return slices.DeleteFunc(new(App).rootCommand().Commands(), func(cmd *cobra.Command) bool { return cmd.Hidden })
}

func TestHelpShowsEveryCommandWithAnExample(t *testing.T) {
	_, overview, _ := ask("--help")
	for _, cmd := range visibleCommands() {
		if n := strings.Count(overview, "\n  "+cmd.Name()+" "); n != 1 {
			t.Errorf("salvo --help lists %s %d times: see commandGroups", cmd.Name(), n)
		}
		exit, help, stderr := ask(cmd.Name(), "--help")
		_, examples, _ := strings.Cut(help, "\nExamples:\n")
		if exit != 0 || stderr != "" || !strings.Contains(examples, "salvo "+cmd.Name()) || strings.Contains(help, "[=") {
			t.Errorf("salvo %s --help: exit %d\n%s%s", cmd.Name(), exit, help, stderr)
		}
		if _, same, _ := ask("help", cmd.Name()); same != help {
			t.Errorf("salvo help %s differs from --help:\n%s", cmd.Name(), cmp.Diff(help, same))
		}
	}
}

func TestExamplesUseFlagsThatExist(t *testing.T) {
	for _, cmd := range append(visibleCommands(), new(App).rootCommand()) {
		script, err := syntax.NewParser().Parse(strings.NewReader(cmd.Example), cmd.Name())
		if err != nil {
			t.Fatal(err)
		}
		for node := range syntax.Preorder(script) {
			call, ok := node.(*syntax.CallExpr)
			if !ok || len(call.Args) == 0 || call.Args[0].Lit() != "salvo" {
				continue
			}
			var args []string
			for _, word := range call.Args[1:] {
				args = append(args, word.Lit())
			}
			shown, rest, err := new(App).rootCommand().Find(args)
			if err == nil {
				err = shown.ParseFlags(rest)
			}
			if err != nil {
				t.Errorf("salvo %q: %v", args, err)
			}
		}
	}
}

func TestWrongUsageExitsWithTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"stats":            "status",
		"help stats":       "status",
		"version now":      `"now"`,
		"version --long":   "see salvo version --help",
		"version --jsn":    "did you mean --json?",
		"submit --partion": "did you mean --partition?",
		"completion":       "bash, zsh or fish",
		"completion tcsh":  `no completion for "tcsh"`,
	} {
		if exit, stdout, stderr := ask(strings.Fields(args)...); exit != exitUsage || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("salvo %s: exit %d, stdout %q, stderr %q; want %q", args, exit, stdout, stderr, want)
		}
	}
}

func TestTheDocsNameEveryCommandAndFlag(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	var all, reference string
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		if all += string(text); filepath.Base(page) == "commands.md" {
			reference = string(text)
		}
	}
	flagsIn := regexp.MustCompile(`--[a-z][a-z-]*`)
	anywhere, inReference := flagsIn.FindAllString(all, -1), flagsIn.FindAllString(reference, -1)
	exist := []string{"--help"}
	for _, cmd := range visibleCommands() {
		if !strings.Contains(reference, "`salvo "+cmd.Name()) {
			t.Errorf("docs/commands.md lacks salvo %s", cmd.Name())
		}
		ownFlags(cmd).VisitAll(func(flag *pflag.Flag) {
			name := "--" + flag.Name
			exist = append(exist, name)
			if !slices.Contains(anywhere, name) || cmd.Name() == "run" && !slices.Contains(inReference, name) {
				t.Errorf("docs/commands.md lacks salvo %s %s", cmd.Name(), name)
			}
		})
	}
	for _, name := range inReference {
		if !slices.Contains(exist, name) {
			t.Errorf("docs/commands.md names %s, which no command has", name)
		}
	}
}

func TestCompletionOffersFilesOnlyWhereTheyFit(t *testing.T) {
	for args, want := range map[string]string{
		"unp":               "unpause\n:4\n",
		"help unp":          "run\n",
		"completion z":      "zsh\n:4\n",
		"run --fre":         "--fresh\n:4\n",
		"run t":             ":0\n",
		"run --table t":     ":0\n",
		"run --job-dir t":   ":16\n",
		"run --maxtime 1":   ":4\n",
		"tasks --status ti": "success\n",
	} {
		if _, got, _ := ask(append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Fields(args)...)...); !strings.Contains(got, want) {
			t.Errorf("salvo %s: got %q, want %q", args, got, want)
		}
	}
}

func TestVersionFlagAndCommandAgree(t *testing.T) {
	_, command, _ := ask("version")
	if _, flag, _ := ask("--version"); flag != command || !strings.HasPrefix(command, "salvo ") {
		t.Errorf("salvo version prints %q, and --version %q", command, flag)
	}
}
