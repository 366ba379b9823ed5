package collector

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"salvo/schema"
)

const (
	// maxUploads bounds the uploads of the whole fleet. Each has one chunk on its way at a time,
	// so this also bounds the bytes that wait for the disk.
	maxUploads = 32
	// uploadIdle is how long an upload keeps its turn with no chunk arriving, since its worker may have died.
	uploadIdle = 5 * time.Second
)

// upload is one that is under way.
type upload struct {
	heard time.Time // when it began, or its last chunk came
	left  int64     // bytes yet to come
}

// uploads holds those under way, by their places in the pack.
type uploads struct {
	mu     sync.Mutex
	active map[int64]upload
	busy   bool // a chunk is being written, so others may be waiting their turn
}

// Reserve makes room for large output, unless it is too large for the disk or too many uploads are under way.
func (c *Collector) Reserve(size int64) (schema.Room, error) {
	var disk unix.Statfs_t
	_ = unix.Statfs(c.config.Files.Pack, &disk) // a disk with no size refuses nothing, and a write then tells
	free, diskSize := int64(disk.Bavail)*disk.Bsize-size, int64(disk.Blocks)*disk.Bsize
	if schema.Hoards(size, free, diskSize) {
		return schema.Room{TooLarge: true}, nil
	}
	u := &c.uploads
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.active == nil {
		u.active = map[int64]upload{}
	}
	maps.DeleteFunc(u.active, func(_ int64, other upload) bool { return !u.busy && time.Since(other.heard) > uploadIdle })
	for _, other := range u.active {
		free -= other.left
	}
	// If the others may leave too little room, that is judged once they have ended.
	if len(u.active) >= maxUploads || schema.Hoards(size, free, diskSize) {
		return schema.Room{}, nil
	}
	at := c.log.Reserve(size)
	u.active[at] = upload{time.Now(), size}
	return schema.Room{Granted: true, At: at}, nil
}

// Store writes a piece of large output. One goroutine at a time may call it. An error also ends Run.
func (c *Collector) Store(chunk schema.Chunk) error {
	u := &c.uploads
	u.mu.Lock()
	u.busy = true
	u.mu.Unlock()

	err := c.config.Lock.Check()
	if err == nil {
		err = c.log.WriteAt(chunk.Data, chunk.Upload+chunk.Offset)
	}
	if err != nil {
		select {
		case c.failed <- err:
		default:
		}
	}

	u.mu.Lock()
	defer u.mu.Unlock()
	if u.busy = false; chunk.Last || err != nil {
		delete(u.active, chunk.Upload)
	} else if u.active != nil {
		u.active[chunk.Upload] = upload{time.Now(), max(u.active[chunk.Upload].left-int64(len(chunk.Data)), 0)}
	}
	return err
}
