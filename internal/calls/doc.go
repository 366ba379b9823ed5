// Package calls is Salvo's half of the Python package. It serves one script, in the process of the
// job's coordinator: it makes each call a task or finds its result from an earlier run, and pushes
// results back as they are logged. The command salvo calls runs it.
//
//	protocol.go   the messages
//	server.go     the goroutine that reads the script's messages, and alone writes blobs and tasks
//	push.go       the goroutine that sends results; the two share only what is under Server.mu
//	earlier.go    the results of earlier runs, by the keys of their calls
//	inputs.go     whether the files that such a call read have changed
//	fetch.go      the results of parents, for an interpreter on any node
//	private.go    whether a job's pickles may be trusted
package calls
