// Package blobs keeps byte strings under their hashes, all in one file that only grows. Package calls
// writes it, from one goroutine. The Python package's interpreters read it directly.
//
// A record starts at a multiple of 64 bytes, so that an array can be used where it is mapped. Its header
// of 64 bytes holds the Hash, the size (8 bytes, little-endian), the CRC-32 of those two, and zeros.
package blobs

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
)

const (
	headerSize = 64
	sizeAt     = len(Hash{})
	checksumAt = sizeAt + 8
)

// Hash is the first half of a blob's SHA-256.
type Hash [16]byte

// Store is the file of blobs. It is not safe for concurrent use.
type Store struct {
	file   *os.File
	end    int64
	synced int64
	places map[Hash]int64
	buf    []byte
}

func aligned(n int64) int64 { return (n + headerSize - 1) / headerSize * headerSize }

// Open reads the headers of a file that is open for writing, and cuts off a torn last record.
// It passes over damage, since a blob that is put again is stored anew.
func Open(file *os.File) (*Store, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	s := &Store{file: file, synced: -1, places: map[Hash]int64{}, buf: make([]byte, 256<<10)}
	for in := bufio.NewReader(s.from(0)); s.end+headerSize <= info.Size(); {
		header, err := in.Peek(headerSize)
		if err != nil {
			return nil, err
		}
		step := int64(headerSize)
		if crc32.ChecksumIEEE(header[:checksumAt]) == binary.LittleEndian.Uint32(header[checksumAt:]) {
			size := binary.LittleEndian.Uint64(header[sizeAt:])
			if size > uint64(info.Size()-s.end-headerSize) {
				break
			}
			s.places[Hash(header)], step = s.end, step+aligned(int64(size))
		}
		if s.end += step; step <= int64(in.Buffered()) {
			_, _ = in.Discard(int(step)) // they are buffered
		} else {
			in.Reset(s.from(s.end))
		}
	}
	return s, file.Truncate(s.end)
}

func (s *Store) from(at int64) io.Reader { return io.NewSectionReader(s.file, at, 1<<62) }

// Put reads a blob of that size, and stores it unless an intact copy is there. The caller vouches for the hash.
func (s *Store) Put(hash Hash, size int64, from io.Reader) error {
	if s.holds(hash, size) {
		return s.copy(io.Discard, from, size)
	}
	header := make([]byte, headerSize)
	copy(header, hash[:])
	binary.LittleEndian.PutUint64(header[sizeAt:], uint64(size))
	binary.LittleEndian.PutUint32(header[checksumAt:], crc32.ChecksumIEEE(header[:checksumAt]))
	to := io.NewOffsetWriter(s.file, s.end)
	_, err := to.Write(header)
	if err == nil {
		err = s.copy(to, from, size)
	}
	if err != nil {
		return errors.Join(err, s.file.Truncate(s.end))
	}
	s.places[hash] = s.end
	s.end += headerSize + aligned(size)
	return nil
}

func (s *Store) holds(hash Hash, size int64) bool {
	at, found := s.places[hash]
	sum := sha256.New()
	return found && s.copy(sum, s.from(at+headerSize), size) == nil && Hash(sum.Sum(nil)) == hash
}

func (s *Store) copy(to io.Writer, from io.Reader, size int64) error {
	n, err := io.CopyBuffer(to, io.LimitReader(from, size), s.buf)
	if err == nil && n < size {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Find returns where a blob's record starts.
func (s *Store) Find(hash Hash) (at int64, found bool) {
	at, found = s.places[hash]
	return at, found
}

// Sync puts all blobs on disk. It must come before any task that names one is in the journal.
func (s *Store) Sync() error {
	if s.synced == s.end {
		return nil
	}
	err := s.file.Sync()
	if err == nil {
		s.synced = s.end
	}
	return err
}
