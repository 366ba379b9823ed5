package schema

import (
	"strings"
	"testing"
)

func TestValuesOfACall(t *testing.T) {
	for command, want := range map[string]string{
		`a  'b c' "d \"e\"" f\ g '' $'\x01' seed=1 # note`: "\ta\tb c\td \"e\"\tf g\t\t\x01\tseed=1",
		"'one\tvalue'":    "\tone\tvalue",
		"'two\tvalues' b": "error: holds a tab",
		`a$'\n'b`:         "error: line end",
		`{"a": 1}`:        "error: no shell reads",
		`*.csv`:           "error: no shell reads",
		`"$HOME"`:         "error: no shell reads",
		`a > b`:           "error: no shell reads",
		`it's`:            "error: not closed",
	} {
		got, err := (&Task{Command: command}).AppendValues(nil)
		if reason, refused := strings.CutPrefix(want, "error: "); refused != (err != nil) || refused && !strings.Contains(err.Error(), reason) || !refused && string(got) != want {
			t.Errorf("%s gives %q, %v; want %q", command, got, err, want)
		}
	}
}

func TestValuesTakeThePlaceOfTheCommand(t *testing.T) {
	if got, err := (&Task{Command: "fit(1, 'a')", Values: "x y"}).AppendValues(nil); string(got) != "\tx y" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
