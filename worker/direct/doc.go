// Package direct decides whether a command line can be started without bash and
// be certain to behave as under `bash -c`, and says how to start it.
//
// It takes lists and pipelines of simple commands: programs and the plain forms of a
// few builtins, with quotes, plain variables, globs, assignments and redirections.
// Whatever it is unsure of, it leaves to bash. It never looks at a file, since a file
// server may stall: the process that package spawn starts does, and a command that
// fails to start there is given to bash.
//
// A Scope is immutable, so any goroutine may use it.
package direct
