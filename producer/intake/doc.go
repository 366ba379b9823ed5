// Package intake is the coordinator's half of the producer: it brings tasks into the journal,
// and from there into the task stream.
//
// There is one way in. The input's reader, add and replay only append to the journal and offer
// ids to the selector. The publisher alone reads tasks back, by the ids that the selector gives
// it. So a backlog costs next to no memory.
//
// An Intake is safe for concurrent use, and has three goroutines. The reader matches the input
// against the journal. The writer makes every change to the journal and the settings, one after
// another, so that no lock is held while the disk is slow. The publisher runs in Publish.
package intake
