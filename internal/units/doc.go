// Package units reads and writes the times, sizes, shares and counts that users
// type and read. Exact forms parse back to the same value; rough ones are for
// measurements.
//
// Any package may call it, from any goroutine: it has no state and does no I/O.
package units
