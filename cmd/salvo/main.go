// Command salvo runs many short commands inside one batch job.
package main

import (
	"os"

	"salvo/internal/cli"
	"salvo/worker/mpi"
)

func main() {
	if exit, called := mpi.Helper(os.Args); called {
		os.Exit(exit)
	}
	os.Exit(cli.New().Main(os.Args[1:]))
}
