// Package direct decides whether a command line can be started without bash and
// be certain to behave as under `bash -c`, and says how to start it.
//
// It takes one external command with quotes, plain variables, assignments and
// redirections, which may follow `cd DIR &&`. Whatever it is unsure of, it leaves
// to bash. It never looks at a file, since a file server may stall: the process
// that package spawn starts does, and package process gives the line to bash if
// that one fails.
//
// A Scope is immutable, so any goroutine may use it.
package direct
