package tasklog_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog"
)

func TestPackGivesAnySectionOrSaysThatItIsMissing(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "pack"), make([]byte, 600_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		pack := tasklog.NewPack(path)
		defer pack.Close()
		pack.ReadAhead = rapid.Bool().Draw(t, "read ahead")
		near := rapid.SampledFrom([]int64{0, 300_000, 590_000}).Draw(t, "near")
		for range 20 {
			s := tasklog.Section{At: near + rapid.Int64Range(0, 20_000).Draw(t, "at"), Size: rapid.Int64Range(1, 400_000).Draw(t, "size")}
			var out bytes.Buffer
			err := pack.Copy(&out, s)
			if s.At+s.Size > int64(len(content)) {
				if !errors.Is(err, tasklog.ErrOutputMissing) {
					t.Fatalf("%+v gave %v", s, err)
				}
			} else if err != nil || !bytes.Equal(out.Bytes(), content[s.At:][:s.Size]) {
				t.Fatalf("%+v gave other bytes (%v)", s, err)
			}
		}
	})
}
