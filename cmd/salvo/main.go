// Command salvo runs many short commands inside one batch job.
package main

import (
	"os"

	"salvo/internal/cli"
)

func main() {
	os.Exit(cli.New().Main(os.Args[1:]))
}
