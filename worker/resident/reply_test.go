package resident

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"salvo/worker/process"
)

func TestRepliesAreTheSameHoweverTheyAreCut(t *testing.T) {
	for _, c := range []struct {
		from       int
		text, want string
	}{
		{stdout, "@7.1 ok 42\n", `exit 0, "42\n", ""`},
		{stdout, "@7.1 ok\n", `exit 0, "", ""`},
		{stdout, "@7.1 fail no\n", `exit 1, "", "no\n"`},
		{stdout, "a@b\n@7.1\tok\n@7.12 ok\n@7.1 okay\n50%@@7.1 ok @7.1 ok\n", `exit 0, "@7.1 ok\n", "a@b\n@7.1\tok\n@7.12 ok\n@7.1 okay\n50%@"`},
		{stdout, "@7.1 ok 4", "no reply"},
		{stdout, "42\n", "no reply"},
		{stdout, "@6.1 ok late\n@7.1 ok\n", "fault: a second time"},
		{stdout, "@7.1 ok [1\n 2]\n", "fault: after its reply"},
		{replies, "@7.1 3 4\n\x00\n\xff\n", `exit 3, "\x00\n\xff\n", ""`},
		{replies, "@7.1 0 0\n", `exit 0, "", ""`},
		{replies, "ready\n@7.1 0 6\nready\n", `exit 0, "ready\n", ""`},
		{replies, "ready\n", "no reply"},
		{replies, "@7.1 0 5\nabc", "no reply"},
		{replies, "@7.1 0 1\nab", "fault: more on descriptor 3"},
		{replies, "@6.1 0 0\n", "fault: must start with"},
		{replies, "@7.1 256 0\n", "fault: must start with"},
		{replies, "@7.1 0 -1\n", "fault: must start with"},
		{replies, strings.Repeat("x", 200), "fault: must start with"},
	} {
		for size := 1; size <= len(c.text); size++ {
			r := reader{tag: []byte("@7.1"), lastTag: []byte("@6.1")}
			for piece := range slices.Chunk([]byte(c.text), size) {
				r.read(c.from, piece)
			}
			var o process.Outcome
			r.finish(&o)
			output, _ := o.Output.AppendTo(nil)
			got := fmt.Sprintf("exit %d, %q, %q", r.exit, output[:o.Output.Stdout], output[o.Output.Stdout:])
			if fault, wanted := strings.CutPrefix(c.want, "fault: "); wanted && strings.Contains(r.fault, fault) {
				continue
			} else if r.fault != "" {
				got = r.fault
			} else if !r.done {
				got = "no reply"
			}
			if got != c.want {
				t.Errorf("%q in pieces of %d: got %s, want %s", c.text, size, got, c.want)
			}
		}
	}
}
