package terminal

import (
	"testing"

	"github.com/rivo/uniseg"
)

func TestTextIsCutBetweenWholeCharacters(t *testing.T) {
	const family = "👩\u200d👩\u200d👧"
	for _, test := range []struct {
		text string
		room int
		want string
	}{
		{"abc", 3, "abc"}, {"abcd", 3, "ab…"}, {"abc", 0, ""}, {"日本語", 4, "日…"}, {"日本語", 5, "日本…"},
		{"e\u0301e\u0301e\u0301", 2, "e\u0301…"}, {family, 2, family}, {family + "ab", 3, family + "…"},
	} {
		if got := cut(test.text, test.room); got != test.want {
			t.Errorf("cut(%q, %d) = %q, want %q", test.text, test.room, got, test.want)
		}
	}
}

func BenchmarkColumns(b *testing.B) {
	for name, width := range map[string]func(string) int{"columns": columns, "uniseg": uniseg.StringWidth} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				width("node017.cluster")
			}
		})
	}
}
