// Package slots holds the arithmetic of resources: whether a worker can run a task at
// all, which of its tasks start when and on which slots and GPUs, and how many more it
// should pull. Workers, the selector, the ledger and check call it. It does no I/O, reads no clock and
// takes no lock.
package slots
