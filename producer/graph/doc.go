// Package graph knows which tasks depend on which. A task depends only on tasks before it in the
// job's order, which is the input as it is today and then the added tasks. So there is no cycle,
// and the input can be a stream.
//
// No edge is stored. A Gate keeps an index of names, and works out a task's parents when it is
// asked about it. A task that must wait watches one parent that has not ended, and is judged anew
// when that one has. Below and Outdated find what must run again after a replay or an edit.
//
// The intake calls it. A Gate belongs to the publisher's goroutine, but Stages may be called from any.
package graph
