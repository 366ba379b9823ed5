package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachCommandHasAPageThatKeepsItsText(t *testing.T) {
	folder := t.TempDir()
	if err := write(folder); err != nil {
		t.Fatal(err)
	}
	for name, wanted := range map[string][]string{
		"salvo.1":       {"EXIT STATUS", "salvo-cancel(1)"},
		"salvo-run.1":   {"--keep-order", "=TIME", "(default 10s)", "find . -name '*.fa'"},
		"salvo-nitro.1": {"$NITRO_OPTIONS, $NITRO_COORD_OPTIONS"},
		"salvo-nodes.1": {"4[0] 14[10]"},
	} {
		page, err := os.ReadFile(filepath.Join(folder, name))
		for _, want := range wanted {
			if !strings.Contains(string(page), want) {
				t.Errorf("%s lacks %q (%v)", name, want, err)
			}
		}
	}
}
