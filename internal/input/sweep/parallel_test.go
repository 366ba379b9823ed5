//go:build peers

package sweep

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestExpansionMatchesGNUParallel(t *testing.T) {
	if _, err := exec.LookPath("parallel"); err != nil {
		t.Fatal("this test needs GNU parallel: apt-get install parallel")
	}
	paths := generate([]string{"/", "/", ".", "..", "a", "dir/", ".tar", ".gz", " ", "'", `"`, "$x", "*", `\`, "é", "-n", ";", "{}"}, 130)
	few := paths[len(paths)-6:]
	for _, sweep := range [][]string{
		append([]string{"printf '[%s]' {} {.} {/} {//} {/.} {#} x{}y", ":::"}, paths...),
		{"printf '[%s]' {..} {...} {/..} {/...} {+/} {+.} {+..} {+...} {1/..}", ":::", "d.e/a.b.c.d", "a.b.c", "/a b.c", "a", "d/.a.b", "a..b", "a.b."},
		append([]string{"printf '[%s]'", ":::"}, few...),
		slices.Concat([]string{"printf '[%s]' {2} {1.} {2/} {1//} {-1/.} {#} {} {/.}", ":::"}, few, []string{":::"}, paths[20:24]),
		slices.Concat([]string{"printf '[%s]'", ":::"}, few, []string{":::+"}, paths[20:26], []string{":::", "1", "2"}),
	} {
		parallel := exec.Command("parallel", append([]string{"--will-cite", "--plain", "--plus", "--keep-order", "--dry-run"}, sweep...)...)
		parallel.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "PARALLEL_SHELL=/bin/bash"}
		script, err := parallel.Output()
		if err != nil {
			t.Fatalf("parallel: %v", err)
		}
		out, err := exec.Command("bash", "-c", strings.ReplaceAll(string(script), "\n", "; echo\n")).Output()
		if err != nil {
			t.Fatalf("bash: %v", err)
		}
		got, _ := runAll(t, Spec{Args: sweep})
		if diff := cmp.Diff(strings.Split(strings.TrimSuffix(string(out), "\n"), "\n"), got); diff != "" {
			t.Errorf("%s (-parallel +salvo):\n%s", sweep[0], diff)
		}
	}
}
