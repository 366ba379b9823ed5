package printed

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog/logtest"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func TestScreen(t *testing.T) {
	for output, want := range map[string]string{
		"":                                       "",
		"10%\r50%\r100%\ndone\n":                 "100%\ndone\n",
		"one\r\ntwo\r\n":                         "one\ntwo\n",
		"loading\rok":                            "okading",
		"last\r":                                 "last",
		"██░░ 5\r███":                            "███░ 5",
		"loading\r\x1b[Kok\n":                    "ok\n",
		"loading\x1b[2K\x1b[1Gok":                "ok",
		"wait |\b/\b-":                           "wait -",
		"\x1b[?25l\x1b[1;31mred\x1b(B\x1b[m":     "red",
		"all 1\n\rpart 1\x1b[A\rall 2\n\rpart 2": "all 2\npart 2",
		"\x1b[9A\b\x1b[2J\xff\x1b[":              "\x1b[2J\xff\x1b[",
		strings.Repeat("a\rb\n", 3*rows):         strings.Repeat("b\n", 3*rows),
	} {
		if got := Screen(output); got != want {
			t.Errorf("%q leaves %q, want %q", output, got, want)
		}
	}
}

func TestOutputInPiecesLeavesTheSameScreen(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "bcd", "日", "\r", "\n", "\b", "\x1b[K", "\x1b[0m"})
	rapid.Check(t, func(t *rapid.T) {
		var whole, shown, held string
		for _, text := range rapid.SliceOf(piece).Draw(t, "pieces") {
			settled, rest := Settled(held + text)
			whole, shown, held = whole+text, shown+Screen(settled), rest
		}
		if got, want := shown+Screen(held), Screen(whole); got != want {
			t.Fatalf("%q left %q, want %q", whole, got, want)
		}
	})
}

func TestAnyOutputGivesOneShortLine(t *testing.T) {
	piece := rapid.OneOf(logtest.Text(), rapid.SampledFrom([]string{"error", "errors", "\x1b[A", "\b", strings.Repeat("é", 3000)}))
	rapid.Check(t, func(t *rapid.T) {
		if line := ErrorLine(strings.Join(rapid.SliceOfN(piece, 0, 12).Draw(t, "pieces"), "")); len(line) > longestError || strings.ContainsAny(line, "\r\n") {
			t.Fatalf("got %q", line)
		}
	})
}

// In each case the line that is wanted is between « and ».
func TestErrorLine(t *testing.T) {
	for _, stderr := range []string{
		"«»",
		"starting\n«no seed 4711»\n\n",
		"\x1b[31m«no index»\n\x1b[0m\n",
		"«[E::main] failed to open a.bam»\n[M::main] Version: 2.24\n[M::main] CMD: minimap2 a.fq\n[M::main] Real time: 0.004 sec; Peak RSS: 0.002 GB\n",
		"«bad seed»\n\nreal\t0m0.002s\nuser\t0m0.001s\nsys\t0m0.001s\n",
		"«bad seed»\nCommand exited with non-zero status 1\n0.00user 0.00system 0:00.00elapsed 90%CPU (0avgtext+0avgdata 1600maxresident)k\n0inputs+0outputs (0major+70minor)pagefaults 0swaps\n",
		"«bad seed»\nCommand exited with non-zero status 1\n\tCommand being timed: \"./x\"\n" + strings.Repeat("\tSwaps: 0\n", 20) + "\tExit status: 1\n",
		"«ERROR: sample sheet is empty»\nProcessed 100 reads\nReads failed: 3\n0 errors, 2 warnings\nerror rate 0.01\n",
		"epoch 1 error=0.31 loss=2\nwarning: cannot use the cache\n«loss is nan»\n",
		"failed to reach the mirror\n" + strings.Repeat("step\n", 30) + "«loss is nan»\n",
		"«disk full»\n 10%|#  | 1/10 [00:01<00:09]\r 20%|## | 2/10 [00:02<00:08]",
		"«» 20%|## | 2/10 [00:02<00:08]",
		"Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    raise ValueError(x)\n«ValueError: bad shape»\nsee the manual\n",
		"KeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\n  File \"a.py\", line 4\n    next(x)\n«StopIteration»\n",
		"«KeyError: 7»\nsrun: error: n1: task 0: Exited with exit code 1\n",
		"Exception in thread \"main\" java.lang.RuntimeException\n\tat A.main(A.java:1)\n«Caused by: java.io.IOException: gone»\n" + strings.Repeat("\tat A.onError(A.java:9)\n", 60) + "\t... 3 more\n",
		"«Error in f(x) : object 'y' not found»\nCalls: g -> f\nExecution halted\n",
		"«panic: index out of range»\n\ngoroutine 1 [running]:\n" + strings.Repeat("main.f()\n\t/a/main.go:8 +0x1d\n", 30) + "exit status 2\n",
		"«TypeError: x is not a function»\n    at f (/a.js:1:1)\n\nNode.js v18.19.0\n",
		"terminate called after throwing an instance of 'std::bad_alloc'\n  «what():  std::bad_alloc»\nbash: line 1: 7 Aborted (core dumped) ./x\n",
		"«a.c:3:5: error: expected ';'»\n    3 | error(1)\n      |     ^\nmake: *** [Makefile:2: a] Error 1\n",
		"«ls: no option -y»\nTry 'ls --help' for more information.\n",
		"«make: *** [Makefile:2: a] Error 1»\n",
		"step 5\n«bash: line 1: 7 Segmentation fault ./x»\n",
	} {
		before, rest, _ := strings.Cut(stderr, "«")
		want, after, _ := strings.Cut(rest, "»")
		if got := ErrorLine(before + want + after); got != want {
			t.Errorf("%q gave %q", stderr, got)
		}
	}
	const rust = "thread 'main' panicked at src/main.rs:2:5:\nno seed\nnote: run with `RUST_BACKTRACE=1`\n"
	if got := ErrorLine(rust); got != "thread 'main' panicked at src/main.rs:2:5: no seed" {
		t.Errorf("a message on two lines gave %q", got)
	}
}
