//go:build peers

package integration

import "testing"

// These stories run the manual's examples with the real programs: minimap2 and samtools.
func TestScriptsWithPeers(t *testing.T) { runScripts(t, "testdata/peers") }
