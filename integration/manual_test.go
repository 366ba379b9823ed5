package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// A block of the manual, with the line before it. One that names a file is that file's content.
	blockOfManual = regexp.MustCompile("(?s)([^\n]*)\n\n```(\\w*)\n(.*?)```")
	namedFile     = regexp.MustCompile("`([\\w.]+)`:$")
	timeTaken     = regexp.MustCompile(`in [0-9.]+m?s:`)
)

// sbatch stands in for Slurm's. The scripts in scripts/jobs are tested on the real one.
const sbatch = `sbatch() { bash "$1" >slurm-4711.out 2>&1; echo Submitted batch job 4711; }; `

// A command of a console block must print the lines below it, where ... stands for any text.
func TestTheFirstPagesShowWhatHappens(t *testing.T) {
	for page, least := range map[string]int{"README.md": 2, "docs/tutorial.md": 14} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			j, commands := newLocalJob(t, ""), 0
			text, err := os.ReadFile(filepath.Join("..", page))
			j.check(err)
			for _, block := range blockOfManual.FindAllStringSubmatch(string(text), -1) {
				if name := namedFile.FindStringSubmatch(block[1]); name != nil && block[2] != "console" {
					j.write(name[1], block[3])
				} else if block[2] == "console" {
					for _, step := range strings.Split("\n"+block[3], "\n$ ")[1:] {
						command, want, _ := strings.Cut(step, "\n")
						j.expectOutput(command, want)
						commands++
					}
				}
			}
			if commands < least {
				t.Errorf("only %d commands were found", commands)
			}
		})
	}
}

func (j *localJob) expectOutput(command, want string) {
	j.t.Helper()
	cmd := exec.Command("timeout", "60", "bash", "-c", sbatch+command)
	cmd.Dir, cmd.Env = j.folder, []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), j.mark}
	output, _ := cmd.CombinedOutput() // some are meant to fail
	pattern := regexp.QuoteMeta(timeTaken.ReplaceAllString(strings.TrimSpace(want), "in T:"))
	pattern = strings.NewReplacer(`\.\.\.`+"\n", ".*", "\n"+`\.\.\.`, ".*", `\.\.\.`, ".*").Replace(pattern)
	// A slow machine adds lines of progress.
	got := regexp.MustCompile(`(?m)^salvo: \d\d:\d\d:\d\d .*\n`).ReplaceAllString(timeTaken.ReplaceAllString(string(output), "in T:"), "")
	if !regexp.MustCompile(`(?s)\A` + pattern + `\z`).MatchString(strings.TrimSpace(got)) {
		j.t.Fatalf("%s printed:\n%s\nand the manual shows:\n%s", command, output, want)
	}
}
