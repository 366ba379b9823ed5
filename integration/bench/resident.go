package main

import (
	"fmt"
	"os"
	"strconv"
)

// python is Debian's, which has python3-numpy.
const python = "/usr/bin/python3"

// model multiplies matrices so many times a call. Given a count it is a bare loop, and with "time" it
// prints the seconds that one product takes.
const model = `import sys, time, numpy as np
def call(seed, products):
    a = np.random.default_rng(seed).random((64, 64))
    return sum(float((a @ a).trace()) for _ in range(products))
if sys.argv[1] == "time":
    start = time.process_time(); call(0, 2000); print((time.process_time() - start) / 2000)
elif len(sys.argv) > 2:
    for seed in range(int(sys.argv[2])): print(seed, call(seed, int(sys.argv[1])))
else:
    for line in sys.stdin:
        tag, seed = line.split()
        print(tag, "ok", call(int(seed), int(sys.argv[1])))
`

// library replies at once, on descriptor 3. At its end it records the CPU time of the worker, its parent.
const library = `import os, sys
for line in sys.stdin.buffer:
    tag, _, value = line.partition(b"\t")
    os.write(3, b"%s 0 %d\n%s" % (tag, len(value), value))
stat = open("/proc/%d/stat" % os.getppid()).read().split()
open("worker.cpu", "w").write(str((int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")))
`

// resident measures calls of 6 ms against two bare loops, and calls that do nothing.
func resident(b *bench) {
	check(os.Setenv("OMP_NUM_THREADS", "1"))
	check(os.WriteFile("model.py", []byte(model), 0o666))
	check(os.WriteFile("library.py", []byte(library), 0o666))
	run := func(program string, tasks int) float64 {
		defer b.verify("job", tasks)
		return command(b.salvo, "run", "--job-dir", "job", "-j", "2", "--resident", python+" "+program, "--array", fmt.Sprint("1-", tasks)).start().wait(0)
	}

	trivial := b.size(200_000)
	seconds := run("library.py", trivial)
	cpu := must(strconv.ParseFloat(string(must(os.ReadFile("worker.cpu"))), 64))
	fmt.Printf("trivial calls: %.0f a second, and %.1f us of the worker's CPU each\n", float64(trivial)/seconds, cpu/float64(trivial)*1e6)

	var product float64
	must(fmt.Sscan(string(must(command(python, "model.py", "time").Output())), &product))
	products, calls := strconv.Itoa(int(0.006/product+0.5)), b.size(5000)
	half := strconv.Itoa(calls / 2)
	var ratios []float64
	for range 5 {
		first, second := command(python, "model.py", products, half).start(), command(python, "model.py", products, half).start()
		bare := max(first.wait(0), second.wait(0))
		salvo := run("model.py "+products, calls)
		fmt.Printf("%d calls of %.1f ms: two bare loops %.2f s, salvo %.2f s\n", calls, bare/float64(calls/2)*1e3, bare, salvo)
		ratios = append(ratios, bare/salvo)
	}
	fmt.Printf("resident %.2f\n", median(ratios))
}
