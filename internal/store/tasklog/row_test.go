package tasklog

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"salvo/schema"
)

const sampleLine = "7\t9\t2\tfit.07\tfailure\t3\t\tn012\t2026-03-14T09:00:01.250Z\t61.500\t0.040\t0.002\t4096\t4\tfit,a\\x2cb\t\t" +
	"\\x3dSUM(A1) \"é\"\tbad\\tline\\n\\x1b\\xff\\\\\tyes\t1\t0\t1024\t512\t0\t12\t0\t\t4294967295\t1/3\t2048\tn012:3,n7:1\tbad"

func newDecoder() *decoder { return &decoder{layout: newLayout(Columns(), 0)} }

func TestRowFormat(t *testing.T) {
	want := schema.Result{
		ID: 7, Line: 9, Attempt: 2, Name: "fit.07", Status: schema.Failure, Exit: 3, Host: "n012",
		Start: time.Date(2026, 3, 14, 9, 0, 1, 250e6, time.UTC), Elapsed: 61500 * time.Millisecond,
		UserCPU: 40 * time.Millisecond, SystemCPU: 2 * time.Millisecond, MaxRSS: 4096, Cores: 4, Labels: []string{"fit", "a,b"},
		Command: `=SUM(A1) "é"`, Output: "bad\tline\n\x1b\xff\\", Final: true, Retry: 1, Memory: 1024, OutputAt: 512, StderrBytes: 12,
		StderrSum: schema.ChecksumOf(4294967295), GPUs: "1/3", NextMemory: 2048, Ranks: "n012:3,n7:1", ErrorLine: "bad",
	}
	if line := string(appendRow(nil, &want, &Clock{})); line != sampleLine {
		t.Errorf("wrote\n%q\nwant\n%q", line, sampleLine)
	}
	var got schema.Result
	if !newDecoder().decode([]byte(sampleLine), &got) || !reflect.DeepEqual(got, want) {
		t.Errorf("read\n%+v\nwant\n%+v", got, want)
	}
}

func TestDamagedRowsAreRefused(t *testing.T) {
	for _, change := range [][2]string{
		{"7\t9", "0\t9"}, {"7\t9", "4294967296\t9"}, {"7\t9", "\t9"}, {"7\t9", "7"}, {"7\t9", "7\t9\t9"},
		{"failure", "fail"}, {"yes", "ye"}, {"61.500", "61500"}, {"61.500", "61.5x0"}, {"T09", "T29"}, {"250Z", "250"},
		{"fit.07", "fit\x0007"}, {"fit.07", "fit\xff"}, {"fit.07", `fit\q`}, {"fit.07", `fit\x4`}, {"fit.07", `fit\`},
		{"\t512\t", "\t9223372036854775807\t"}, {"4096", "-4096"},
		{"4294967295", "4294967296"}, {"1/3", "1/3\t"}, {"1/3", "1\x003"}, {"\t0\t\t4294967295\t1/3\t2048\tn012:3,n7:1\tbad", ""},
	} {
		line := strings.Replace(sampleLine, change[0], change[1], 1)
		if newDecoder().decode([]byte(line), &schema.Result{}) {
			t.Errorf("took a row with %q for %q", change[1], change[0])
		}
	}
}

// FuzzRow takes its input both as a line of a log and as a user's text.
func FuzzRow(f *testing.F) {
	for _, seed := range []string{sampleLine, Header, "", " =1+1", "\"a\tb", "\xc2\x9b\x9b\u202e", `\x41\n`, "-,@"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows := []schema.Result{{
			ID: 1, Status: schema.Lost, Exit: schema.NoExit, Name: text, Signal: text, Host: text,
			Labels: []string{text, "x"}, Reason: text, Command: text, Output: text,
		}}
		d := newDecoder()
		var row schema.Result
		if d.decode([]byte(text), &row) {
			rows = append(rows, row)
		}
		for _, want := range rows {
			line := appendRow(nil, &want, &Clock{})
			if !d.decode(line, &row) || !reflect.DeepEqual(row, want) {
				t.Fatalf("%q reads as\n%+v\nwant\n%+v", line, row, want)
			}
			for cell := range strings.SplitSeq(string(line), "\t") {
				if !utf8.ValidString(cell) || strings.ContainsFunc(cell, unicode.IsControl) {
					t.Fatalf("%q is not safe for a terminal", cell)
				}
				if strings.IndexAny(strings.TrimLeft(cell, " "), `=+-@"`) == 0 {
					t.Fatalf("%q is not safe for a spreadsheet", cell)
				}
			}
		}
	})
}
