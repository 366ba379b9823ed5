package collector

import (
	"maps"
	"sync"
	"time"

	"salvo/schema"
)

const (
	// maxUploads bounds the uploads of the whole fleet. Each has one chunk on its way at a time,
	// so this also bounds the bytes that wait for the disk.
	maxUploads = 32
	// uploadIdle is how long an upload keeps its turn with no chunk arriving, since its worker may have died.
	uploadIdle = 5 * time.Second
)

// uploads holds, by its place in the pack, when each upload under way was last heard of.
type uploads struct {
	mu    sync.Mutex
	heard map[int64]time.Time
	busy  bool // a chunk is being written, so others may be waiting their turn
}

// Reserve makes room for large output, unless too many uploads are under way.
func (c *Collector) Reserve(size int64) (schema.Room, error) {
	u := &c.uploads
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.heard == nil {
		u.heard = map[int64]time.Time{}
	}
	maps.DeleteFunc(u.heard, func(_ int64, heard time.Time) bool { return !u.busy && time.Since(heard) > uploadIdle })
	if len(u.heard) >= maxUploads {
		return schema.Room{}, nil
	}
	at := c.log.Reserve(size)
	u.heard[at] = time.Now()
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
		delete(u.heard, chunk.Upload)
	} else if u.heard != nil {
		u.heard[chunk.Upload] = time.Now()
	}
	return err
}
