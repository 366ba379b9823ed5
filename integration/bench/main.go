// Command bench measures Salvo beside its peers, in one run, with logs and
// checkpoint on. docs/performance.md gives each method.
//
//	go run ./integration/bench [-quick] [NAME[/PART,...]...]
//
// The parts of launch are its kinds of line, and those of graph are make and large.
// The last line of a benchmark that has a ratio is "NAME RATIO".
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"salvo/integration/harness"
	"salvo/internal/cli"
	"salvo/schema"
	"salvo/worker"
)

var benchmarks = map[string]func(*bench){
	"launch": launch, "dispatch": dispatch, "fleet": fleet, "assignments": assignments, "scale": scale,
	"efficiency": efficiency, "stream": stream, "views": views, "waiting": waiting, "slurm": slurm, "pool": pool, "graph": graph, "slowfs": slowfs, "slowchain": slowChain,
	"resident": resident, "python": executor,
}

// byDefault leaves out scale, which writes 17 GB, slurm and pool, which need root, and slowfs and slowchain, which need FUSE.
var byDefault = []string{"stream", "efficiency", "views", "waiting", "dispatch", "fleet", "assignments", "graph", "resident", "python", "launch"}

// bench is the surroundings of one benchmark.
type bench struct {
	salvo string // the real binary
	// hollow is this program, which given a command of salvo's is salvo with only
	// the start of a process replaced.
	hollow string
	quick  bool
	parts  []string // those to run; none for all
}

// size returns a benchmark's count of something, which -quick makes too small to mean much.
func (b *bench) size(n int) int {
	if b.quick {
		return max(n/100, 1)
	}
	return n
}

func main() {
	if len(os.Args) > 1 && (os.Args[1] == "run" || os.Args[1] == "worker") {
		app := cli.New()
		app.Executor = worker.Func(startNothing)
		os.Exit(app.Main(os.Args[1:]))
	}
	if len(os.Args) == 5 && os.Args[1] == serveCommand {
		serveSlowly(os.Args[2], os.Args[3], must(time.ParseDuration(os.Args[4])))
		return
	}
	quick := flag.Bool("quick", false, "only check that the benchmarks work")
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = byDefault
	}
	for _, name := range names {
		if name, _, _ = strings.Cut(name, "/"); benchmarks[name] == nil {
			fmt.Fprintf(os.Stderr, "no benchmark is called %q: use %s\n", name, strings.Join(slices.Sorted(maps.Keys(benchmarks)), ", "))
			os.Exit(2)
		}
	}
	run(names, *quick)
}

var lastRan = make(chan struct{})

// startNothing stands in for a process. A task named "fails" exits with 1, and one
// named "straggles" ends only after the one named "last".
func startNothing(_ context.Context, task *schema.Task) int {
	switch task.Name {
	case "fails":
		return 1
	case "straggles":
		<-lastRan
	case "last":
		close(lastRan)
	}
	return 0
}

func run(names []string, quick bool) {
	top, home := must(os.MkdirTemp("", "salvo-bench")), must(os.Getwd())
	cleanUp := sync.OnceFunc(func() {
		harness.KillMarked(markName + "=" + filepath.Base(top))
		os.RemoveAll(top)
	})
	defer cleanUp()
	b := &bench{salvo: must(harness.Build(top)), hollow: must(os.Executable()), quick: quick}
	check(os.Setenv("SALVO_LISTEN", "127.0.0.1"))
	check(os.Setenv("SALVO_SOURCE", home))
	check(os.Setenv(markName, filepath.Base(top)))
	interrupted, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(interrupted, func() {
		cleanUp()
		os.Exit(1)
	})
	for _, name := range names {
		name, parts, _ := strings.Cut(name, "/")
		b.parts = strings.FieldsFunc(parts, func(r rune) bool { return r == ',' })
		dir := filepath.Join(top, name)
		check(os.Mkdir(dir, 0o777))
		check(os.Chdir(dir))
		fmt.Printf("== %s\n", name)
		benchmarks[name](b)
		check(os.RemoveAll(dir))
	}
}

// markName is the variable that marks what this run has started.
const markName = "SALVO_BENCH"

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
