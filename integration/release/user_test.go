//go:build release

// Package release tests what a new user does first: clone or unpack, install,
// and run the example, all without root.
package release

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	tag    = "v1.2.3"
	nobody = 65534 // the user and group, when the tests run as root
)

// user types commands in a folder, with an environment of their own.
type user struct {
	home string
	env  []string
	as   *syscall.Credential
}

// newUser returns a user whose ~/origin.git has the checkout's files, but for
// those that git ignores, as one tagged commit.
func newUser(t *testing.T) *user {
	home, err := os.MkdirTemp("", "salvo-release-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })

	tester := &user{home: "../..", env: append(os.Environ(), "TO="+home, "TAG="+tag, "CGO_ENABLED=0")}
	tester.sh(t, `export GIT_DIR=$TO/origin.git GIT_CONFIG_GLOBAL=/dev/null
		git init -q --bare
		git --work-tree=. add -A
		git --work-tree=. -c user.name=test -c user.email=test@localhost commit -qm Release
		git tag "$TAG"`)
	goEnv := func(name string) string { return strings.TrimSpace(tester.sh(t, "go env "+name)) }

	// Modules come from the tester's cache, so that no network is needed.
	compiled := strings.Split(tester.sh(t, `go list -trimpath -deps -export -f '{{.Export}}' ./cmd/salvo`), "\n")
	proxy := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(goEnv("GOMODCACHE"), "cache", "download"))))
	t.Cleanup(proxy.Close)
	must(t, copyBuildCache(goEnv("GOCACHE"), filepath.Join(home, ".cache", "go-build"), compiled))

	u := &user{home: home, env: []string{
		"HOME=" + home, "PATH=" + filepath.Join(goEnv("GOROOT"), "bin") + ":/usr/bin:/bin", "ARCH=" + runtime.GOARCH, "TAG=" + tag,
		"GOPROXY=" + proxy.URL, "GOFLAGS=" + goEnv("GOFLAGS") + " -modcacherw -trimpath -buildvcs=auto", "CGO_ENABLED=0", "SALVO_LISTEN=127.0.0.1",
	}}
	if os.Geteuid() == 0 {
		u.as = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, filepath.WalkDir(home, func(path string, _ fs.DirEntry, err error) error {
			return cmp.Or(err, os.Lchown(path, nobody, nobody))
		}))
	}
	if id := u.sh(t, "id -u"); id == "0\n" {
		t.Fatal("the user is root")
	}
	return u
}

// copyBuildCache spares the user minutes of compiling. It copies the given
// files, and the cache's index, whose files end in -a.
func copyBuildCache(from, to string, compiled []string) error {
	index, _ := filepath.Glob(filepath.Join(from, "*", "*-a"))
	for _, path := range slices.Concat(index, compiled) {
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // a cache may lose any file
		}
		path = filepath.Join(to, strings.TrimPrefix(path, from))
		if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// sh runs a script in the user's home, and returns its stdout.
func (u *user) sh(t *testing.T, script string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = u.home, u.env, &stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: u.as}
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v\n%s%s", script, err, stdout, &stderr)
	}
	return string(stdout)
}

// sees runs a script whose stdout must hold each of wants.
func (u *user) sees(t *testing.T, script string, wants ...string) {
	t.Helper()
	got := u.sh(t, script)
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nprinted no %q:\n%s", script, want, got)
		}
	}
}

// seesNothing runs a script whose stdout must be empty.
func (u *user) seesNothing(t *testing.T, script string) {
	t.Helper()
	if got := u.sh(t, script); got != "" {
		t.Errorf("%s\nprinted:\n%s", script, got)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
