package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// peer runs the lines on its stdin, with its output going nowhere.
type peer struct {
	name  string
	args  []string
	share int  // it is so slow that it gets one in this many lines
	bare  bool // it has the program among its arguments, and reads only the numbers
}

func launch(b *bench) {
	slots := strconv.Itoa(runtime.NumCPU())
	check(os.Setenv("SHELL", must(exec.LookPath("bash"))))
	check(os.Setenv("RUSH_SHELL", os.Getenv("SHELL")))
	check(os.Mkdir("folder", 0o777))
	for i := range 20 {
		check(os.WriteFile(fmt.Sprintf("folder/part%d.csv", i), nil, 0o666))
	}
	xargs := peer{"xargs bash -c", []string{"xargs", "-P" + slots, `-d\n`, "-n1", "bash", "-c"}, 2, false}
	shells := []peer{xargs, {"rush", []string{"rush", "-j", slots, "{}"}, 4, false}, {"GNU parallel", []string{"parallel", "-j" + slots, "--joblog", "joblog"}, 6, false}}
	shells = slices.DeleteFunc(shells, func(p peer) bool {
		_, err := exec.LookPath(p.args[0])
		if err != nil {
			fmt.Printf("NOT MEASURED: %s is not on PATH; docs/performance.md says how to install it\n", p.name)
		}
		return err != nil
	})
	bare := peer{"bare xargs", []string{"xargs", "-P" + slots, "-n1", "/bin/echo"}, 1, true}
	kinds := []kind{
		{name: "plain", format: "/bin/echo %d", lines: 3000, headline: true, peers: append([]peer{bare}, shells...)},
		{name: "redirect", format: "/bin/echo %d > /dev/null", lines: 3000, headline: true, peers: append([]peer{bare}, shells...)},
		{name: "cd", format: "cd folder && /bin/echo %d", lines: 3000, headline: true, peers: []peer{bare, xargs}},
		{name: "arithmetic", format: "echo $((%d * 2))", lines: 2500, peers: []peer{xargs}},
		{name: "pipe", format: "/bin/echo %d | cat", lines: 1250, peers: []peer{xargs}},
		{name: "and", format: "/bin/true && /bin/echo %d", lines: 1250, peers: []peer{xargs}},
		{name: "append", format: "echo %d >> appended", lines: 3000, peers: []peer{xargs}},
		{name: "glob", format: "/bin/echo %d folder/*.csv", lines: 1250, peers: []peer{xargs}},
		{name: "lmod", format: "/bin/echo %d", lines: 2000, peers: []peer{bare, xargs}, login: logInWithLmod},
	}
	var names []string
	for _, k := range kinds {
		names = append(names, k.name)
	}
	for _, part := range b.parts {
		if !slices.Contains(names, part) {
			panic(fmt.Sprintf("launch has no line called %q: use %s", part, strings.Join(names, ", ")))
		}
	}
	lowest := math.Inf(1)
	for _, k := range kinds {
		if len(b.parts) > 0 && !slices.Contains(b.parts, k.name) {
			continue
		}
		if ratio := k.measure(b)[xargs.name]; k.headline {
			lowest = min(lowest, ratio)
		}
	}
	if len(b.parts) == 0 {
		fmt.Printf("launch %.2f\n", lowest)
	}
}

// kind is a kind of line.
type kind struct {
	name, format string
	lines        int  // a slot
	headline     bool // it counts towards the benchmark's last line
	peers        []peer
	login        func() (env []string, err error) // of Salvo and its peers alike; nil for this program's
}

// measure prints the rates, and returns Salvo's over each peer's.
func (k kind) measure(b *bench) map[string]float64 {
	const rounds = 5
	env := os.Environ()
	if k.login != nil {
		var err error
		if env, err = k.login(); err != nil {
			fmt.Printf("NOT MEASURED: %s: %v\n", k.name, err)
			return nil
		}
	}
	n := b.size(k.lines * runtime.NumCPU())
	line := func(i int) string { return fmt.Sprintf(k.format, i) }
	writeTasks("tasks", n, line)
	var ours []float64
	theirs := make([][]float64, len(k.peers))
	for range rounds {
		job := command(b.salvo, "run", "tasks", "-j", strconv.Itoa(runtime.NumCPU()))
		job.Env = env
		ours = append(ours, float64(n)/job.start().wait(0))
		b.verify("tasks.salvo", n)
		for i, p := range k.peers {
			theirs[i] = append(theirs[i], p.rate(n, line, env))
		}
	}
	fmt.Printf("%-10s %-30s salvo %6.0f tasks/s\n", k.name, line(7), median(ours))
	found := map[string]float64{}
	for i, p := range k.peers {
		found[p.name] = ratios(ours, theirs[i])
		fmt.Printf("%47s %6.0f tasks/s   ratio %.2f\n", p.name, median(theirs[i]), found[p.name])
	}
	return found
}

// lmodLogin takes the script that unpacks Lmod. It does what a login shell and a job
// script do, with modules that set the usual search paths, and prints the environment.
const lmodLogin = `
"$1" lmod >&2 || exit
mkdir modules
for name in compiler mpi python; do
	mkdir -p "apps/$name"/{bin,lib,include,man}
	cat > "modules/$name.lua" <<-END
		setenv("${name^^}_ROOT", "$PWD/apps/$name")
		for variable, folder in pairs{PATH="bin", LD_LIBRARY_PATH="lib", LIBRARY_PATH="lib", CPATH="include", MANPATH="man"} do
			prepend_path(variable, "$PWD/apps/$name/" .. folder)
		end
	END
done
. root/etc/profile.d/lmod.sh
module use "$PWD/modules" && module load compiler mpi python && test -f "$BASH_ENV" -a -d "$MPI_ROOT" && env -0
`

func logInWithLmod() ([]string, error) {
	login := command("bash", "-c", lmodLogin, "bash", os.Getenv("SALVO_SOURCE")+"/integration/modules/unpack.sh")
	login.Env = append(os.Environ(), "HOME="+must(os.Getwd())) // where Lmod keeps its cache
	env, err := login.Output()
	if err != nil {
		return nil, fmt.Errorf("docs/performance.md says what Lmod needs: %w\n%s", err, &login.stderr)
	}
	return strings.Split(strings.TrimSuffix(string(env), "\x00"), "\x00"), nil
}

func (p peer) rate(n int, line func(int) string, env []string) float64 {
	if n /= p.share; p.bare {
		line = strconv.Itoa
	}
	writeTasks("lines", n, line)
	run, in := command(p.args...), must(os.Open("lines"))
	defer in.Close()
	run.Stdin, run.Env = in, env
	return float64(n) / run.start().wait(0)
}

func slurm(b *bench) { b.onCluster("bench-slurm.sh") }

func pool(b *bench) { b.onCluster("bench-pool.sh") }

func (b *bench) onCluster(name string) {
	script := exec.Command(os.Getenv("SALVO_SOURCE")+"/integration/clusters/"+name, b.salvo)
	script.Stdout, script.Stderr = os.Stdout, os.Stderr
	script.Env = append(os.Environ(), "SALVO_LISTEN=") // the cluster has namespaces of its own
	check(script.Run())
}
