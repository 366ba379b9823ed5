package terminal

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

var update = flag.Bool("update", false, "rewrite the expected views in testdata")

func someRows() []schema.Result {
	return slices.DeleteFunc(busyRows()[:64], func(r schema.Result) bool { return r.ID > 2 && r.Status == schema.Success })
}

func TestViewsOfABusyJob(t *testing.T) {
	live, finished := busyJob(), statusOf(schema.Run{}, busyRows()...)
	for name, style := range map[string]Style{"plain": {}, "50-columns": {Width: 50}, "80-columns": {Width: 80}} {
		got := statusText(live, style) + "\n-- summary\n" + summaryText(finished, style) + "\n-- tasks\n" + tableText(someRows(), style)
		path := "testdata/" + name + ".txt"
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", path, err, diff)
		}
	}
}

// checkShown fails unless text is safe for a terminal and, but for commands to
// copy, fits one of that width.
func checkShown(t *rapid.T, text string, width int) {
	for line := range strings.SplitSeq(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Fatalf("%q could steer a terminal", line)
		}
		if width > 0 && columns(line) > width && !strings.Contains(line, "salvo ") {
			t.Fatalf("%q is over %d columns", line, width)
		}
	}
}

func TestViewsFitAnyWidthAndColourAddsOnlyColour(t *testing.T) {
	live, rows := busyJob(), someRows()
	rapid.Check(t, func(t *rapid.T) {
		views := func(style Style) string {
			return statusText(live, style) + summaryText(live, style) + tableText(rows, style)
		}
		width := rapid.IntRange(1, 200).Draw(t, "width")
		plain, coloured := views(Style{Width: width}), views(Style{Width: width, Color: true})
		checkShown(t, plain, width)
		if coloured == plain || colours.ReplaceAllString(coloured, "") != plain {
			t.Fatalf("with colour:\n%s\nwithout:\n%s", coloured, plain)
		}
	})
}

func TestUsersTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := logtest.Text().Draw(t, "text")
		style := Style{Width: rapid.SampledFrom([]int{0, 30, 120}).Draw(t, "width")}
		rows := inTurn(rapid.SampledFrom([]int{1, 9}).Draw(t, "rows"), func(r *schema.Result) {
			fail(r, 1, text)
			r.Name, r.Host, r.Signal, r.Reason, r.Command = text, text, text, text, text
		})
		s := statusOf(schema.Run{
			State: schema.Running, Reason: text, JobID: text, Host: text, Missing: []string{text},
			Workers: []schema.Worker{{Host: text, Longest: []schema.RunningTask{{Name: text, Command: text}}}},
		}, rows...)
		s.Dir = strings.ReplaceAll(text, "\x00", "")
		var header bytes.Buffer
		_ = NewHeaders(&header, style).Section(&rows[0], func(*schema.Result) error { return nil })
		checkShown(t, statusText(s, style)+summaryText(s, style)+tableText(rows, style)+header.String(), style.Width)
	})
}

func TestSummary(t *testing.T) {
	three := inTurn(3, func(*schema.Result) {})
	failed, cut := slices.Clone(three), slices.Clone(three)
	fail(&failed[1], 3, "no licence\n")
	cut[0].DroppedBytes = 5 << 20
	for want, s := range map[string]Status{
		"Finished in 0ms: no tasks\n":           statusOf(schema.Run{}),
		"Finished in 3.0s: 3 tasks succeeded\n": statusOf(schema.Run{}, three...),
		"Finished in 3.0s: 3 tasks succeeded\n" +
			"Warning: 5.0M cut from the output of 1 attempt; --output-limit keeps more.\n": statusOf(schema.Run{}, cut...),
		"Stopped after 3.0s (signal): 3 of 5+ tasks succeeded, at least 2 left\n" +
			"To carry on: salvo resume 'my tasks.txt'\n": statusOf(schema.Run{State: schema.Stopped, Reason: "signal", Total: 5, Counting: true}, three...),
		`Finished in 3.0s: 2 of 3 tasks succeeded, 1 failed

Failures
  task 2: exit 3: no licence
    ./work 2

To list them:      salvo tasks 'my tasks.txt' --failed
To see why:        salvo output 'my tasks.txt' --failed --stderr --headers
To run them again: salvo replay 'my tasks.txt'
`: statusOf(schema.Run{}, failed...),
	} {
		if diff := cmp.Diff(want, summaryText(s, Style{})); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAJobThatFailuresStoppedIsOfferedAReplayFirst(t *testing.T) {
	s := statusOf(schema.Run{State: schema.Stopped, Reason: "barrier check", Total: 2}, logtest.Failure(1, ""))
	for _, text := range []string{summaryText(s, Style{}), statusText(s, Style{})} {
		wantIn(t, text, " again: salvo replay 'my tasks.txt'\nTo carry on: ")
	}
}

func TestCountsAddUpThoughTheLogIsAheadOfTheWorkers(t *testing.T) {
	rows := inTurn(4, func(*schema.Result) {})
	workers := []schema.Worker{{State: schema.WorkerActive, Running: 3}, {State: schema.WorkerLost, Running: 9}}
	for _, test := range []struct {
		state schema.State
		total uint64
		want  string // total, done, running and pending
	}{
		{schema.Running, 20, "20 4 3 13"}, {schema.Running, 5, "5 4 1 0"}, {schema.Running, 2, "4 4 0 0"}, {schema.Stopped, 20, "20 4 0 16"},
	} {
		s := statusOf(schema.Run{State: test.state, Total: test.total, Workers: workers}, rows...)
		if got := fmt.Sprint(s.Total, s.Done, s.Running, s.Pending); got != test.want {
			t.Errorf("%+v gave %s", test, got)
		}
	}
}

func TestPeakOfUnmeasuredTasksIsNull(t *testing.T) {
	for peak, want := range map[int64]string{0: `"peak_rss":null,`, 7: `"peak_rss":7,`} {
		data, err := json.Marshal(statusOf(schema.Run{}, inTurn(2, func(r *schema.Result) { r.MaxRSS = peak })...))
		if err != nil {
			t.Fatal(err)
		}
		wantIn(t, string(data), want)
	}
}

func TestJSONOfAnEmptyJobHasEveryCountAndNoNull(t *testing.T) {
	data, err := json.Marshal(statusOf(schema.Run{}))
	if err != nil || bytes.Contains(data, []byte("null")) {
		t.Fatalf("%s: %v", data, err)
	}
	wantIn(t, string(data), `"state":"finished"`, `"workers":[]`)
	for key := range strings.FieldsSeq("total pending running success failure timeout memory invalid unplaceable cancelled") {
		wantIn(t, string(data), `"`+key+`":0,`)
	}
}

func TestALongTableHasOneHeaderAndEveryRow(t *testing.T) {
	lines := strings.Split(tableText(busyRows(), Style{}), "\n")
	column := strings.Index(lines[0], "COMMAND")
	for i, line := range lines[1:6001] {
		if !strings.HasPrefix(strings.TrimSpace(line), fmt.Sprint(i+1, " ")) || strings.Index(line, "./align") != column {
			t.Fatalf("under\n%s\nrow %d is\n%s", lines[0], i+1, line)
		}
	}
}

func TestATableHoldsBackLittleOfLongCommands(t *testing.T) {
	var out strings.Builder
	table, row := NewTable(&out, Style{}), schema.Result{Status: schema.Success, Command: strings.Repeat("x", sampleBytes/4)}
	for n := 1; n <= 10; n++ {
		if err := table.Write(&row); err != nil || n*len(row.Command)-out.Len() >= sampleBytes {
			t.Fatalf("after %d rows, %d bytes are written (%v)", n, out.Len(), err)
		}
	}
}

func TestATaskThatHasEndedSinceItsWorkersHeartbeatIsNotShownAsRunning(t *testing.T) {
	worker := schema.Worker{State: schema.WorkerActive, Running: 2, Longest: []schema.RunningTask{{ID: 1}, {ID: 2}}}
	s := statusOf(schema.Run{State: schema.Running, Total: 2, Workers: []schema.Worker{worker}}, logtest.Row(1, schema.Failure))
	if len(s.Longest) != 1 || s.Longest[0].ID != 2 {
		t.Errorf("shown as running: %+v", s.Longest)
	}
}
