// Package cli is the command line. Each subcommand has a file that parses its
// flags, calls the package that does the work, and prints the result. It owns the
// flags, the help and the exit codes.
//
// cmd/salvo calls App.Main. An App runs one command at a time, on the caller's
// goroutine; a command such as nitro may run another through Main.
package cli
