// Package selector decides which of a job's waiting tasks are published next, and for
// which workers. It holds ids only: a task's text stays in the journal. It does no I/O
// and reads no clock.
//
// A task passes through it in these steps:
//
//  1. Offer: the task is in the journal, and due to run. It may stand behind a barrier.
//  2. Unsorted and Sort: past its barriers, it is read once and put in the queue of the
//     tasks that the same workers are eligible for. One that must wait for a parent is blocked
//     instead, until Unblock leads back to this step.
//  3. Pick and Take: it is read again, and leaves for the task stream.
//  4. Done, once it has a final row. Or Return, which leads back to step 2, or PutBack,
//     which leads back to step 3. Reopen leads back to step 1.
//
// A Selector is safe for concurrent use, but one goroutine alone, the intake's
// publisher, may call Unsorted, Sort, TakeEnded, Unblock, Queues, Pick, Take and PutBack. The ledger calls
// Done and Return.
package selector
