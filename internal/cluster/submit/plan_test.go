package submit

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"salvo/internal/cluster/scheduler"
)

var update = flag.Bool("update", false, "rewrite the expected scripts in testdata")

var schedulers = []string{scheduler.Slurm, scheduler.GridEngine, scheduler.Torque, scheduler.PBSPro, scheduler.LSF, scheduler.HTCondor}

func smallPlan(name, dir string) *Plan {
	return &Plan{
		Scheduler: name, Shape: Shape{Nodes: 1, Cores: 1}, Grace: 10 * time.Second,
		Dir: dir, Folder: filepath.Dir(dir), Program: "/opt/salvo",
		RunArgs: []string{"run", "tasks.txt"}, WorkerArgs: []string{"worker", dir},
	}
}

func TestExpectedScripts(t *testing.T) {
	for _, name := range schedulers {
		full := smallPlan(name, "/data/it's $5.txt.salvo")
		full.Shape = Shape{Nodes: 3, Cores: 4, Memory: 6 << 30, GPUs: 1, Time: 26*time.Hour + 30*time.Second, Queue: "long"}
		full.Workers, full.Resubmit, full.Extra = 20000, 2, []string{"-A physics"}
		switch name {
		case scheduler.HTCondor:
			full.Extra = []string{"accounting_group = physics"}
		case scheduler.GridEngine:
			full.Shape.GPUs = 0
		}
		var got strings.Builder
		for _, plan := range []*Plan{smallPlan(name, "/data/tasks.txt.salvo"), full} {
			if err := plan.Complete(t.Context(), nil); err != nil {
				t.Fatal(err)
			}
			files, err := plan.Files()
			if err != nil {
				t.Fatal(err)
			}
			for _, file := range files {
				got.WriteString("-- " + file.Name + " --\n" + file.Text)
			}
		}
		path := filepath.Join("testdata", name+".txt")
		if *update {
			writeFile(t, path, got.String())
		}
		if diff := cmp.Diff(readFile(t, path), got.String()); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestNamesSurviveIntoTheScript(t *testing.T) {
	for _, name := range []string{"a b", `it's "x"`, "$HOME `id` $(id) \\", "-n", "a\n#SBATCH --nodes=9", "é\xff!*", "#$ -l x"} {
		folder := filepath.Join(t.TempDir(), name)
		plan := smallPlan(scheduler.Slurm, filepath.Join(folder, name+".salvo"))
		plan.Stdin = writeFile(t, filepath.Join(folder, "in "+name), "input")
		plan.Program = writeFile(t, filepath.Join(folder, name), "#!/bin/sh\nprintf '%s|' \"$PWD\" \"$@\"; cat\n")
		plan.RunArgs = []string{name, ""}
		files, err := plan.Files()
		if err != nil {
			t.Fatal(err)
		}
		if out, err := exec.Command("bash", "-c", files[0].Text).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v: %s", name, err, out)
		}
		if got, want := readFile(t, Main.Log(plan.Dir)), folder+"|"+name+"||input"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if strings.Contains(files[0].Text, "\n#SBATCH --nodes=9") {
			t.Errorf("%q became a directive", name)
		}
	}
}

func TestPlansThatAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Plan){
		"is not a name":      func(p *Plan) { p.Shape.Queue = "a\nrm x" },
		"more than one line": func(p *Plan) { p.Extra = []string{"-A a\nrm x"} },
		"is no option":       func(p *Plan) { p.Extra = []string{"-A", "physics"} },
		"own name for GPUs":  func(p *Plan) { p.Shape.GPUs = 1 },
		"less than 2G":       func(p *Plan) { p.MemoryResource, p.Shape.Memory = "h_vmem", 1<<29 },
	} {
		plan := smallPlan(scheduler.GridEngine, "/d")
		spoil(plan)
		if _, err := plan.Files(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
