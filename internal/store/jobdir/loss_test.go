package jobdir

import (
	"cmp"
	"os"
	"testing"
	"time"
)

func TestSettingsThatAreBeingReplacedAreNotLost(t *testing.T) {
	d := &Dir{Path: t.TempDir()}
	if err := cmp.Or(d.SaveSettings(Settings{UID: "kept"}), os.WriteFile(d.file(jobLogFile), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	for name, finds := range map[string]func() bool{
		"the check": func() bool { return d.checkSettings() == nil },
		"Started":   d.Started,
		"Settings":  func() bool { s, err := d.Settings(); return err == nil && s.UID == "kept" },
	} {
		if err := os.Rename(d.file(settingsFile), d.file("hidden")); err != nil {
			t.Fatal(err)
		}
		back := make(chan error)
		time.AfterFunc(retryEvery, func() { back <- os.Rename(d.file("hidden"), d.file(settingsFile)) })
		if !finds() {
			t.Errorf("%s took the settings for missing", name)
		}
		if err := <-back; err != nil {
			t.Fatal(err)
		}
	}
}
