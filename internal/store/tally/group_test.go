package tally

import (
	"errors"
	"strings"
	"testing"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestPatterns(t *testing.T) {
	for stderr, want := range map[string]string{
		"":                            "",
		"starting\nno seed 4711\n\n ": "no seed N",
		"10%\r20%\rdiverged at t=1.5e-07, step -12.\r\n":     "diverged at t=N, step N.",
		"gzip: sample_a.fa: No such file or directory\n":     "gzip: PATH: No such file or directory",
		"OSError: [Errno 5] Input/output error: '/scratch'":  "OSError: [Errno N] Input/output error: 'PATH'",
		"cannot open runs/a/in for job17_v2.1":               "cannot open PATH for jobN_vN",
		"segfault at 0x7f3a2c (run 3f2a-77be) 09:15:02":      "segfault at N (run N) N:N:N",
		"numpy.linalg.LinAlgError: Singular matrix":          "numpy.linalg.LinAlgError: Singular matrix",
		"\x1b[1;31merror\x1b[0m: row     7 is bad":           "error: row N is bad",
		strings.Repeat("7", 300) + " is not a valid number!": "is not a valid number!",
	} {
		if got := tallyOf(Scope{}, logtest.Failure(1, stderr)).Groups()[0].Pattern; got != want {
			t.Errorf("%q has the pattern %q, want %q", stderr, got, want)
		}
	}
}

func TestStdoutIsNoCause(t *testing.T) {
	r := logtest.Failure(1, "result 1\nbad")
	r.StdoutBytes, r.StderrBytes = r.StderrBytes, 0
	timeout := logtest.Failure(2, "step alpha")
	timeout.Status, timeout.Reason = schema.Timeout, "over maxtime"
	groups := tallyOf(Scope{}, r, timeout).Groups()
	if groups[0].Pattern != "" || groups[1].Pattern != "over maxtime" {
		t.Errorf("got %+v", groups)
	}
}

func TestACommonCauseShowsAfterManyRareOnes(t *testing.T) {
	tally := New(Scope{})
	for id := 1; id <= 3000; id++ {
		r := logtest.Failure(uint64(id), word(id))
		if id > 1000 && id%10 == 0 {
			r = logtest.Failure(uint64(id), "disk quota exceeded")
		}
		tally.Add(&r)
	}
	groups := tally.Groups()
	if len(groups) != maxCauses+1 || !groups[0].Mixed || groups[0].Examples[0].ID != 1 ||
		groups[1].Pattern != "disk quota exceeded" || groups[1].Tasks != 200 {
		t.Errorf("%d groups, first %+v", len(groups), groups[:2])
	}
	if _, err := tally.CauseIDs([]string{"nonesuch"}); !errors.Is(err, ErrUnknownCause) {
		t.Errorf("an unknown key gave %v", err)
	}
}
