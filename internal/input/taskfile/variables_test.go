package taskfile

import (
	"strings"
	"testing"

	"salvo/schema"
)

func TestVariablesThatALineTakesFromOutside(t *testing.T) {
	for line, want := range map[string]string{
		`echo $A "${B:-x}" ${#C} $AB $A`:         "A B C",
		`echo A B`:                               "",
		`echo $((A + 1))`:                        "A",
		`((A > 1)) && x`:                         "A",
		`A=1; echo $A $B`:                        "B",
		`export A=1 && echo $A`:                  "",
		`echo $A; A=1`:                           "A",
		`A=$A/x; echo $A`:                        "A",
		`A=1 echo $A`:                            "A",
		`A=1 true; echo $A`:                      "A",
		`A=1 bash -c 'echo $A $B'`:               "B",
		`bash -c 'A=1; echo $A'; echo $B`:        "B",
		`ssh far "echo \$A"`:                     "A",
		`make A=1 $A > $B`:                       "A B",
		`for A in $B; do echo $A; done`:          "B",
		`for ((A=0; A<B; A++)); do echo $A;done`: "B",
		`while read -r A; do echo $A; done <$C`:  "C",
		`env=A=1 echo $A $B $GIVEN`:              "B",
		`echo ( $A`:                              "A",
	} {
		wanted := func(name string) bool { return len(name) == 1 || name == "GIVEN" }
		if got := strings.Join(Variables(line, schema.Task{Env: []string{"GIVEN=1"}}, wanted), " "); got != want {
			t.Errorf("%s takes %q, want %q", line, got, want)
		}
	}
}
