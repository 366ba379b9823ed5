package taskfile

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func TestGPUsAreWholeOrAShareOfOne(t *testing.T) {
	for value, want := range map[string]string{
		"2": "2", "2.0": "2", "4/2": "2", "0.0": "0", "1/3": "1/3", "2/6": "1/3", "1/4": "0.25", ".5": "0.5", "010/20": "0.5", "1/17": "1/17",
		"0.3333": "0.3333", "1.5": "never spans two", "3/2": "never spans two", "1/1001": "the smallest share is 1/1000",
		"1/0": "not a whole number", "0,5": "not a whole number", "50%": "not a whole number", "-0.5": "not a whole number", "1e-1": "not a whole number", "-1": "from 0 to 1024",
	} {
		task, err := Parse("gpus="+value+" run", schema.Task{Resources: schema.Resources{GPUShare: 1}})
		if err == nil && task.GPUText() != want || err != nil && (len(want) < 12 || !strings.Contains(err.Error(), want)) {
			t.Errorf("gpus=%s gives %s and %v, want %s", value, task.GPUText(), err, want)
		}
	}
}

func TestAnyShareReadsBackFromItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		share := schema.GPUShare(rapid.IntRange(int(schema.WholeGPU/schema.MaxGPUShares), int(schema.WholeGPU-1)).Draw(t, "share"))
		if task, err := Parse("gpus="+share.String()+" run", schema.Task{}); err != nil || task.GPUShare != share {
			t.Fatalf("%s reads as %d: %v", share, task.GPUShare, err)
		}
	})
}

func TestMaxMemoryNeedsASmallerMemoryUnlessItIsTheDefault(t *testing.T) {
	defaults := schema.Task{MaxMemory: 4 << 30}
	for line, valid := range map[string]bool{
		"run": true, "memory=8G run": true, "memory=1G max-memory=1G run": true, "max-memory=none run": true,
		"max-memory=8G run": false, "memory=2G max-memory=1G run": false,
	} {
		task, _ := Parse(line, defaults)
		if err := CheckMemory(&task, &defaults); valid != (err == nil) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestWithPriorityChangesNothingElse(t *testing.T) {
	for line, want := range map[string]string{
		"run a=1":                "start-priority=high cmd=run a=1",
		"name='a b' X=1 run":     "start-priority=high name='a b' cmd=X=1 run",
		"start-priority=low run": "start-priority=low run",
		"cores=x run":            "cores=x run",
	} {
		if got := WithPriority(line, schema.High); got != want {
			t.Errorf("%s becomes %s", line, got)
		}
	}
}
