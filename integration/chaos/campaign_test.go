//go:build namespaces

package main

import (
	"strings"
	"testing"
)

func TestShortCampaign(t *testing.T) {
	var report strings.Builder
	c := campaign{seed: 1, firstRound: 1, faults: len(deck(false, inMemory)), jobs: 1, salvo: binary, out: &report}
	if err := c.run(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, &report)
	}
	// The last few may find the job finished, and be made up for by other kinds.
	if c.hit != len(deck(false, inMemory)) || len(c.hits) < len(deck(false, inMemory))-lastFaults {
		t.Errorf("not every kind of fault has hit:\n%s", &report)
	}
}
