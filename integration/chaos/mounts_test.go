//go:build mounts

package main

import (
	"strings"
	"testing"
)

func TestRoundsOnMounts(t *testing.T) {
	var report strings.Builder
	faults := len(deck(false, onImage)) + len(deck(false, onServer))
	c := campaign{seed: 1, firstRound: 1, faults: faults, jobs: 2, root: true, salvo: binary, out: &report}
	if err := c.run(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, &report)
	}
	if c.hits["cut the power"] == 0 || c.hits["stall the file server"] == 0 {
		t.Errorf("no power cut or no stall has hit:\n%s", &report)
	}
}
