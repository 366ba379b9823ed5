//go:build !race

package harness

// Race reports whether this program has the race detector. If so, the salvo that
// Build makes has it too.
const Race = false
