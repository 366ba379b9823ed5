// Package integration tests the real binary as users meet it. Each file in
// testdata/script is one story; commands_test.go adds to testscript's language.
package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"salvo/integration/harness"
)

var binary string

func TestMain(m *testing.M) {
	if signal.Ignored(syscall.SIGHUP) { // under nohup; what the tests start must not inherit that
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	dir, err := os.MkdirTemp("", "salvo-bin")
	if err == nil {
		err = os.Chmod(dir, 0o755) // some stories run as another user
	}
	if err == nil {
		binary, err = harness.Build(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

func TestScripts(t *testing.T) { runScripts(t, "testdata/script") }

func runScripts(t *testing.T, dir string) {
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: commands, RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			s := &story{mark: "STORY=" + rand.Text(), started: map[string]*background{}}
			env.Values[storyKey{}] = s
			env.Defer(func() { harness.KillMarked(s.mark) })
			env.Vars = append(env.Vars, s.mark, "SALVO_LISTEN=127.0.0.1", "ROOT="+root, "INPUTS="+filepath.Join(root, "integration/testdata/inputs"))
			env.Setenv("PYTHONPATH", os.Getenv("PYTHONPATH")) // where Snakemake may be
			env.Setenv("PATH", filepath.Dir(binary)+":"+env.Getenv("PATH"))
			return nil
		},
	})
}
