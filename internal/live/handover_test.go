package live

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// placed checks that each byte it gets is the next of what a task wrote, but for the cuts that it is told of.
type placed struct {
	Audience
	written []byte
	at, got int64
	wrong   bool
}

func (p *placed) Write(data []byte) (int, error) {
	p.wrong = p.wrong || !bytes.HasPrefix(p.written[min(p.at, int64(len(p.written))):], data)
	p.at, p.got = p.at+int64(len(data)), p.got+int64(len(data))
	return len(data), nil
}

func (p *placed) Cut(size int64) error {
	p.at += size
	return nil
}

// Whatever was seen of a stream, and however the limit was shared, the stored output continues it.
func TestStoredOutputContinuesWhatWasSeen(t *testing.T) {
	random, path := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "pack")
	for round := range 2000 {
		limit, sizes := 200+random.Int64N(400), [2]int64{random.Int64N(900), random.Int64N(900)}
		kept := sizes
		if sizes[0]+sizes[1] > limit { // as a worker shares it
			kept[1] = min(sizes[1], max(limit/2, limit-sizes[0]))
			kept[0] = limit - kept[1]
		}
		var written [2][]byte
		var stored []byte
		for i, size := range sizes {
			for range size {
				written[i] = append(written[i], byte(random.Uint32()))
			}
			head := kept[i] / 2
			stored = append(append(stored, written[i][:head]...), written[i][size-(kept[i]-head):]...)
		}
		if err := os.WriteFile(path, stored, 0o600); err != nil {
			t.Fatal(err)
		}
		row := schema.Result{StdoutBytes: kept[0], StderrBytes: kept[1], DroppedBytes: sizes[0] + sizes[1] - kept[0] - kept[1]}
		stream := round % 2
		at, look := random.Int64N(sizes[stream]+1), [2]int64{random.Int64N(sizes[0] + 1), random.Int64N(sizes[1] + 1)}
		look[stream] = max(look[stream], at)
		var s seen
		s.add(schema.Piece{Data: written[stream][:at], Written: look})

		to, pack := &placed{written: written[stream], at: at}, tasklog.NewPack(path)
		if err := s.passRest(to, pack, &row, stream); err != nil {
			t.Fatal(err)
		}
		pack.Close()
		head := kept[stream] / 2
		due := max(head-at, 0) + min(kept[stream]-head, sizes[stream]-at)
		// If both streams were cut, the size of a gap may be unknown, and so may an overlap of a few bytes with its end.
		bothCut := kept[1] == limit/2
		if to.got != due && (!bothCut || to.got < due || to.got >= due+shortestMatch) || !bothCut && (to.wrong || to.at != sizes[stream]) {
			t.Fatalf("limit %d, sizes %v, stream %d seen to %d of %v: got %d bytes to %d, want %d (wrong ones: %v)",
				limit, sizes, stream, at, look, to.got, to.at, due, to.wrong)
		}
	}
}
