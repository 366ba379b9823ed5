//go:build peers

package integration

import "testing"

// These stories run the manual's examples with the real programs: minimap2, samtools, Python, R, xargs and GNU parallel.
func TestScriptsWithPeers(t *testing.T) { runScripts(t, "testdata/peers") }
