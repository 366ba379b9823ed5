package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// step is a line of a pipeline. Its task fails if its file NAME.bad exists.
type step struct {
	name, parents string
	version       int
	barrier       bool
}

func (s step) line() string {
	text := fmt.Sprintf("echo %s >> ran && test ! -e %[1]s.bad && test %d\n", s.name, s.version)
	if s.parents != "" {
		text = "depends-on='" + s.parents + "' " + text
	}
	if text = "name=" + s.name + " " + text; s.barrier {
		return "#SALVO barrier\n" + text
	}
	return text
}

// pipeline keeps a model of which results stand. A result is known by the number of the run that made it.
type pipeline struct {
	*localJob
	steps   []step
	runs    int
	made    map[string]int    // for each step that has a result
	from    map[string]string // the version and the parents' results that it was made from
	success map[string]bool
}

func (p *pipeline) parentsOf(at int) (named, all []string) {
	for i, above := range p.steps[:at] {
		matches, _ := path.Match(p.steps[at].parents, above.name)
		if matches {
			named = append(named, above.name)
		}
		if matches || slices.ContainsFunc(p.steps[i+1:at+1], func(s step) bool { return s.barrier }) {
			all = append(all, above.name)
		}
	}
	return named, all
}

// expect runs salvo, which must run just the steps that are stale or that again selects, each after its parents.
func (p *pipeline) expect(again func(name string) bool, command string) {
	p.t.Helper()
	var text strings.Builder
	var want []string
	code := 0
	for i, s := range p.steps {
		text.WriteString(s.line())
		named, all := p.parentsOf(i)
		from := fmt.Sprint(s.version)
		for _, parent := range all {
			from += fmt.Sprint(" ", p.made[parent])
		}
		if from != p.from[s.name] || again(s.name) {
			_, err := os.Stat(filepath.Join(p.folder, s.name+".bad"))
			runs := (s.parents == "" || len(named) > 0) && !slices.ContainsFunc(named, func(name string) bool { return !p.success[name] })
			p.runs++
			if p.made[s.name], p.from[s.name], p.success[s.name] = p.runs, from, runs && err != nil; runs {
				want = append(want, s.name)
			}
		}
		if !p.success[s.name] {
			code = 1
		}
	}
	p.write("tasks.txt", text.String())
	p.write("ran", "")
	cmd := exec.Command("timeout", "60", "bash", "-c", command, binary)
	cmd.Dir, cmd.Env = p.folder, []string{"PATH=" + os.Getenv("PATH"), p.mark}
	output, _ := cmd.CombinedOutput() // the code tells
	ran := strings.Fields(p.read("ran"))
	if strings.HasPrefix(command, "cat") { // the tasks of a pipe may have run once too early
		slices.Reverse(ran)
		seen := map[string]bool{}
		ran = slices.DeleteFunc(ran, func(name string) bool { defer func() { seen[name] = true }(); return seen[name] })
		slices.Reverse(ran)
	}
	ordered := true
	for i, s := range p.steps {
		_, all := p.parentsOf(i)
		at := slices.Index(ran, s.name)
		ordered = ordered && (at < 0 || !slices.ContainsFunc(ran[at:], func(name string) bool { return slices.Contains(all, name) }))
	}
	if !ordered || !slices.Equal(slices.Sorted(slices.Values(ran)), slices.Sorted(slices.Values(want))) || cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("%s ran %v and gave exit %d, want %v and %d:\n%s\n%s", command, ran, cmd.ProcessState.ExitCode(), want, code, output, &text)
	}
}

func TestEditsAndReplaysRunJustWhatIsStale(t *testing.T) {
	for seed, run := range []string{"$0 run tasks.txt", "cat tasks.txt | $0 run --job-dir tasks.txt.salvo"} {
		t.Run(run, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			p := &pipeline{localJob: newLocalJob(t, ""), made: map[string]int{}, from: map[string]string{}, success: map[string]bool{}}
			names := 0
			insert := func(at int) {
				names++
				s := step{name: fmt.Sprintf("%c.%d", 'a'+at/4, names), version: 1}
				if at > 0 && random.IntN(3) > 0 {
					parent := p.steps[random.IntN(at)].name
					s.parents = []string{parent, parent[:2] + "*"}[random.IntN(2)]
				}
				p.steps = slices.Insert(p.steps, at, s)
			}
			for at := range 14 {
				insert(at)
			}
			p.steps[11].barrier = true
			never := func(string) bool { return false }
			p.expect(never, run)
			for range 12 {
				at := random.IntN(len(p.steps))
				s := &p.steps[at]
				switch bad := filepath.Join(p.folder, s.name+".bad"); random.IntN(5) {
				case 0:
					s.version = 3 - s.version // the second time, that undoes the first
					p.expect(never, run)
				case 1:
					insert(at)
					p.expect(never, run)
				case 2:
					if !s.barrier {
						p.steps = slices.Delete(p.steps, at, at+1)
					}
					p.expect(never, run)
				default:
					if named, _ := p.parentsOf(at); s.parents != "" && len(named) == 0 {
						continue // an invalid task is not replayed
					}
					if os.Remove(bad) != nil && random.IntN(2) == 0 {
						p.write(s.name+".bad", "")
					}
					p.expect(func(name string) bool { return name == s.name }, "$0 replay tasks.txt.salvo --force --name "+s.name)
				}
			}
		})
	}
}
