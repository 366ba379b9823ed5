package snakemake

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"salvo/internal/input/taskfile"
)

func writeScript(t *testing.T, properties string) string {
	path := filepath.Join(t.TempDir(), "snakejob.sh")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n# properties = "+properties+"\nexit 0\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestARuleGivesItsTaskANameAndResources(t *testing.T) {
	for properties, want := range map[string]string{
		`{"rule": "align", "wildcards": {"sample": "s 1", "lane": 2}, "threads": 8}`:               "name='align.2.s 1' cores=8",
		`{"groupid": "qc", "threads": 1, "resources": {"mem_mb": 1500, "mem_mib": 1431}}`:          "name=qc memory=1500M",
		`{"rule": "a", "resources": {"mem_mb": "<TBD>", "mem_mib": "2048", "tmpdir": "/tmp"}}`:     "name=a memory=2G",
		`{"rule": "a", "resources": {"mem_mb": 0, "runtime": 90, "nvidia_gpu": 2, "gpu": null}}`:   "name=a gpus=2 maxtime=1h30m",
		`{"rule": "NaN", "params": {"a": NaN, "b": [-Infinity, "\"NaN"]}, "wildcards": {"x": ""}}`: "name=NaN.",
		`{"rule": "a", "wildcards": {"x": "` + strings.Repeat("é", 2000) + `"}}`:                   "name=a." + strings.Repeat("é", mostNameRunes-2),
	} {
		task, err := readScript(writeScript(t, properties), "/flow")
		task.Labels, task.Command = nil, "x"
		if got := taskfile.Format(&task); err != nil || got != want+" cmd=x" {
			t.Errorf("%.100s: got %s, %v; want %s", properties, got, err, want)
		}
	}
}

func TestABadScriptIsRefusedWithTheCause(t *testing.T) {
	for properties, want := range map[string]string{
		`{"rule": "a", "resources": {"mem_mb": "lots"}}`: "a: its mem_mb is lots",
		`{"rule": "a", "resources": {"gpu": "a100:1"}}`:  "a: its gpu is a100:1",
		`{"rule": `: "the properties in ",
	} {
		if _, err := readScript(writeScript(t, properties), "/flow"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", properties, err, want)
		}
	}
	if _, err := readScript(os.DevNull, "/flow"); err == nil || !strings.Contains(err.Error(), "not a job script") {
		t.Errorf("an empty file: got %v", err)
	}
}

func TestOnlyTheSameFilesInTheSameFolderShareALabel(t *testing.T) {
	seen := map[string]bool{}
	for _, folder := range []string{"/a", "/b"} {
		for _, properties := range []string{`{"rule": "r", "output": ["x y"]}`, `{"rule": "r", "output": ["x", "y"]}`, `{"rule": "r"}`, `{"rule": "s"}`} {
			task, err := readScript(writeScript(t, properties), folder)
			if err != nil || seen[task.Labels[0]] {
				t.Fatalf("%s in %s: %v, %v", properties, folder, task.Labels, err)
			}
			seen[task.Labels[0]] = true
		}
	}
}
