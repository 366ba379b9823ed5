// Package tally sums up the rows of a task log: which tasks are done, the
// numbers of each one's next attempt, the failure groups, and the use of cores
// and memory. It takes a few bits a task at worst. It also owns the snapshot of
// a tally, which spares readers the log, and tells when the log or the pack has
// been lost.
//
// The collector gets its tally from Recover, and adds each row that it commits.
// Views call Load, which changes no file.
//
// A Tally is not safe for concurrent use, not even by readers alone. Whoever
// shares one guards it with a lock, and saves a Snapshot outside that lock.
package tally
