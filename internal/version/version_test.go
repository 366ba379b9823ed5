package version

import (
	"runtime/debug"
	"testing"
)

func TestVersionComesFromTheBuild(t *testing.T) {
	got := read(&debug.BuildInfo{Main: debug.Module{Version: "v1.2.0+dirty"}, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.time", Value: "2026-01-02T03:04:05Z"}, {Key: "vcs.modified", Value: "true"},
	}}, true)
	if want := (Build{"v1.2.0+dirty", "abc", "2026-01-02T03:04:05Z", true, got.Go, got.Platform}); got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
	if got := read(&debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, true); got.Version != "devel" {
		t.Errorf("an unstamped build is %q", got.Version)
	}
}
