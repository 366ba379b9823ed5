package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// executor runs python/benchmark.py, under $PYTHON or else python3.
func executor(b *bench) {
	interpreter := cmp.Or(os.Getenv("PYTHON"), "python3")
	if exec.Command(interpreter, "-c", "import cloudpickle").Run() != nil {
		fmt.Printf("left out: it needs %s with cloudpickle\n", interpreter)
		return
	}
	args := append([]string{interpreter, filepath.Join(os.Getenv("SALVO_SOURCE"), "python", "benchmark.py")}, b.parts...)
	if b.quick {
		args = append(args, "--quick")
	}
	script := command(args...)
	script.Stdout, script.Env = os.Stdout, append(os.Environ(), "SALVO_PROGRAM="+b.salvo)
	script.start().wait(0)
}
