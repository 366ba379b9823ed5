// Package fleet is the coordinator's knowledge of its workers: who has joined, who has fallen silent,
// what each is to do, and which nodes need one started.
//
// The Roster is safe for concurrent use. The broker calls it with hellos and heartbeats, the collector
// with rows, the publisher with queues and the supervisor with ticks. It calls the ledger while it
// holds its own lock. Only the supervisor uses the Launcher.
package fleet
