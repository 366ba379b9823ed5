package calls

import (
	"slices"
	"testing"
)

func TestTheInputsAreFoundHoweverStderrIsCut(t *testing.T) {
	const want = `#salvo inputs {"/a":[1,2]}`
	stderr := []byte("#salvo inputs printed\nno line end" + want + "\na thread prints on, and on, and on\n")
	for size := 1; size <= len(stderr); size++ {
		var inputs inputsLine
		for piece := range slices.Chunk(stderr, size) {
			_, _ = inputs.Write(piece)
		}
		if string(inputs.whole) != want {
			t.Errorf("in pieces of %d: got %q", size, inputs.whole)
		}
	}
}
