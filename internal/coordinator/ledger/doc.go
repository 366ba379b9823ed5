// Package ledger accounts for the tasks that are published, from their assignment until
// their row is on disk. It decides every row of the task log, one an attempt whatever is
// delivered or reported twice, and what follows it: nothing, a retry, or another attempt.
// Workers only say what happened. It also counts the named resources of the whole job, which a
// task holds for as long as its assignment is open. It does no I/O and reads no clock.
//
// A Ledger is safe for concurrent use. The intake's publisher calls Plan, Room, Assign,
// Recalled and Decline. The collector calls Settle, TakeRows and Committed, in the order
// of the result stream. The fleet tells it of workers and their claims, and asks for their
// orders. It calls the selector while it holds its own lock, and nothing else.
package ledger
