package blobs

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"testing"
)

func open(t *testing.T, path string) *Store {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	s, err := Open(file)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// put stores a blob, and checks that it can be read where Find says.
func put(t *testing.T, s *Store, data []byte) int64 {
	t.Helper()
	sum := sha256.Sum256(data)
	from := bytes.NewReader(append(bytes.Clone(data), "next"...))
	if err := s.Put(Hash(sum[:]), int64(len(data)), from); err != nil || from.Len() != len("next") {
		t.Fatalf("Put gave %v, and left %d bytes unread", err, from.Len())
	}
	at, found := s.Find(Hash(sum[:]))
	stored := make([]byte, len(data))
	if _, err := s.file.ReadAt(stored, at+headerSize); err != nil || !found || at%headerSize != 0 || !bytes.Equal(stored, data) {
		t.Fatalf("a blob of %d bytes is not at %d: %v", len(data), at, err)
	}
	return at
}

var samples = [][]byte{[]byte("a"), nil, bytes.Repeat([]byte("b"), 64), bytes.Repeat([]byte("c"), 5000), []byte("last")}

func TestABlobIsStoredOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "blobs")
	first := open(t, path)
	var places []int64
	for _, data := range samples {
		places = append(places, put(t, first, data))
	}
	for _, s := range []*Store{first, open(t, path)} {
		for i, data := range samples {
			if at := put(t, s, data); at != places[i] {
				t.Errorf("blob %d moved from %d to %d", i, places[i], at)
			}
		}
	}
}

func TestACutOrDamagedBlobIsStoredAnew(t *testing.T) {
	path := filepath.Join(t.TempDir(), "blobs")
	s := open(t, path)
	for _, data := range samples {
		put(t, s, data)
	}
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for at := 0; at < len(whole); at += 1 + at/8 {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1
		for _, content := range [][]byte{whole[:at], flipped} {
			if err := os.WriteFile(path, content, 0o600); err != nil {
				t.Fatal(err)
			}
			s := open(t, path)
			for _, data := range samples {
				put(t, s, data)
			}
		}
	}
}
