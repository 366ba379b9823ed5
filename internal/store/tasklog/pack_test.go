package tasklog_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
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

func TestPackNeverGivesADamagedStreamWhole(t *testing.T) {
	for _, size := range []int{1, 100, 600_000} {
		for _, at := range []int{0, size - 1} {
			log := logtest.New(t)
			r := log.Put(logtest.Row(7, schema.Success), strings.Repeat("o", size), "sound")
			log.Append()
			edit(t, log.Pack, func(data []byte) []byte { data[at] ^= 1; return data })
			pack := tasklog.NewPack(log.Pack)
			var out bytes.Buffer
			err := pack.Copy(&out, tasklog.Stdout(&r))
			must(t, pack.Close())
			if !errors.Is(err, tasklog.ErrOutputDamaged) || !strings.Contains(err.Error(), "task 7") || out.Len() >= size {
				t.Errorf("byte %d of %d: got %d bytes and %v", at, size, out.Len(), err)
			}
			if got := stream(t, log.Pack, tasklog.Stderr(&r)); got != "sound" {
				t.Errorf("the other stream is %q", got)
			}
			if r.StdoutSum = 0; len(stream(t, log.Pack, tasklog.Stdout(&r))) != size {
				t.Error("a row without a checksum was checked")
			}
		}
	}
}
