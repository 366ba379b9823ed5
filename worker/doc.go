// Package worker pulls a job's tasks from JetStream, runs them on this node through an Executor, and
// reports what happened. What follows an attempt is for the coordinator to decide.
//
// Run holds one session at a time. A session's goroutines are the pullers, one for each running task,
// the reporter and the heartbeat. They share its state under one lock, which is never held while a
// task runs or an answer is awaited.
package worker
