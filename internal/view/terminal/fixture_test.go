package terminal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	logtest.Main(m)
}

const gib = 1 << 30

// statusOf describes a job with these rows. Unless run says otherwise it has
// finished, has no other tasks, and lasted until its last row.
func statusOf(run schema.Run, rows ...schema.Result) Status {
	t, end := tally.New(tally.Scope{}), logtest.Epoch
	for _, r := range rows {
		if t.Add(&r); r.Start.Add(r.Elapsed).After(end) {
			end = r.Start.Add(r.Elapsed)
		}
	}
	if run.State == "" {
		run.State = schema.Finished
	}
	run.Started, run.Updated = logtest.Epoch, end
	return NewStatus("my tasks.txt", run, t)
}

// inTurn returns n successes that ran one after another, as edit leaves them.
func inTurn(n int, edit func(*schema.Result)) (rows []schema.Result) {
	start := logtest.Epoch
	for id := range uint64(n) {
		r := logtest.Row(id+1, schema.Success)
		r.Start = start
		edit(&r)
		rows, start = append(rows, r), start.Add(r.Elapsed)
	}
	return rows
}

func fail(r *schema.Result, exit int, stderr string) {
	r.Status, r.Exit, r.Output, r.StderrBytes = schema.Failure, exit, stderr, int64(len(stderr))
}

// busyRows is 6,000 tasks on 96 slots of 3 hosts, with several kinds of trouble.
func busyRows() (rows []schema.Result) {
	random := rand.New(rand.NewPCG(1, 2))
	var free [96]time.Duration
	for id := uint64(1); id <= 6000; id++ {
		slot := 0
		for i := range free {
			if free[i] < free[slot] {
				slot = i
			}
		}
		r := logtest.Row(id, schema.Success)
		r.Name, r.Host = fmt.Sprintf("align.%04d", id), fmt.Sprintf("node%03d", 11+slot/32)
		r.Command = fmt.Sprintf("./align --reference ref/hg38.fa --sample data/s%04d.fastq.gz > out/s%04d.bam", id, id)
		r.Start, r.Elapsed = logtest.Epoch.Add(free[slot]), time.Duration(8000+random.IntN(30000))*time.Millisecond
		r.Memory, r.MaxRSS, r.UserCPU = 8*gib, int64(600+random.IntN(800))<<20, r.Elapsed*9/10
		switch dice := random.IntN(1000); {
		case r.Host == "node012" && dice < 120:
			fail(&r, 1, fmt.Sprintf("align: cannot write /scratch/tmp/%d/part.bam: No space left on device\n", id))
		case dice < 128 && dice >= 120:
			fail(&r, 2, fmt.Sprintf("align: data/s%04d.fastq.gz: truncated record at line %d\n", id, random.IntN(1e6)))
		case dice > 995:
			r.Status, r.Exit, r.Signal, r.Reason, r.Elapsed = schema.Timeout, schema.NoExit, "SIGTERM", "ran past its maxtime of 1m", time.Minute
		case dice == 500:
			r.Status, r.Exit, r.Signal = schema.Failure, schema.NoExit, "SIGSEGV"
		}
		free[slot] += r.Elapsed
		rows = append(rows, r)
	}
	return rows
}

// busyJob is the job of busyRows while it runs.
func busyJob() Status {
	run := schema.Run{
		State: schema.Running, JobID: "4815162", Scheduler: "slurm", Host: "node011", Total: 20_000, Rate: 4.2, SecondsLeft: 3333,
		Deadline: logtest.Epoch.Add(time.Hour), Missing: []string{"node014"},
	}
	for i := range 3 {
		run.Workers = append(run.Workers, schema.Worker{
			Host: fmt.Sprintf("node%03d", 11+i), State: schema.WorkerActive, Running: 32 - 4*i, Ended: 2000,
			Capacity: schema.Resources{Cores: 32}, Busy: schema.Resources{Cores: 32 - 4*i},
			Longest: []schema.RunningTask{{
				ID: uint64(6001 + i), Name: fmt.Sprint("align.", 6001+i), Seconds: float64(50 + i),
				Command: "./align --reference ref/hg38.fa --sample data/big.fastq.gz > out/big.bam",
			}},
		})
	}
	return statusOf(run, busyRows()...)
}

func statusText(s Status, style Style) string {
	var out bytes.Buffer
	_ = WriteStatus(&out, s, style)
	return out.String()
}

func summaryText(s Status, style Style) string {
	var out bytes.Buffer
	_ = WriteSummary(&out, s, style, "")
	return out.String()
}

func tableText(rows []schema.Result, style Style) string {
	var out bytes.Buffer
	table := NewTable(&out, style)
	for _, r := range rows {
		_ = table.Write(&r)
	}
	_ = table.Flush()
	return out.String()
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]+m")

func wantIn(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
