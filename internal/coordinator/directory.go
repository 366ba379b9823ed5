package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"salvo/internal/store/jobdir"
)

// takeDir makes the job directory, and takes its lock.
func (j *job) takeDir(ctx context.Context) error {
	config := &j.config
	dir, err := jobdir.Create(config.Dir)
	if err != nil {
		return err
	}
	if err := dir.CheckPrivate(ctx); err != nil {
		return err
	}
	if config.Watch != nil {
		config.Watch(dir)
	}
	batch := jobdir.Batch{Scheduler: config.Allocation.Scheduler, ID: config.Allocation.JobID}
	if j.lock, err = dir.LockFor(ctx, jobdir.Claimant{JobID: config.JobID, Batch: batch, Say: j.sayf}); err != nil {
		return err
	}
	j.atRelease(j.lock.Release)
	j.dir = j.lock.Dir()
	j.dir.RemoveAccess() // of a start that was killed
	return nil
}

// partFromOriginal makes a copy of a job directory a job of its own. Under the original's
// UID it would delete that job's streams and store, and send its workers away.
func (j *job) partFromOriginal(s *jobdir.Settings) {
	was := jobdir.Place{Path: s.Dir, Inode: s.Inode}
	if s.Inode == 0 { // format 1 does not record it
		was = jobdir.PlaceOf(s.Dir)
	}
	if s.Inode = jobdir.PlaceOf(j.dir.Path).Inode; !was.CopiedTo(j.dir.Path) {
		return
	}
	// With no original left, the job was moved.
	if original, err := (&jobdir.Dir{Path: s.Dir}).Settings(); err != nil || original.UID == s.UID {
		s.UID, s.Store = "", ""
	}
}

// placeStore returns JetStream's folder, and deletes one that was used before
// and is no more. In a folder that the user names, it is one of the job's own.
func (j *job) placeStore() (store string, err error) {
	own := "salvo-" + j.settings.UID
	if store = j.dir.CheckpointPath(); j.config.Broker.Store != "" {
		if store, err = filepath.Abs(filepath.Join(j.config.Broker.Store, own)); err != nil {
			return "", err
		}
		j.dir.RemoveCheckpoint()
	}
	for _, old := range []jobdir.Settings{j.settings, j.former} {
		if old.Store != store && filepath.Base(old.Store) == "salvo-"+old.UID {
			_ = os.RemoveAll(old.Store) // it may be on another node's disk
		}
	}
	j.settings.Store = store
	return j.adoptStore(store)
}

// adoptStore moves the last start's files to a folder under store that only this start knows.
// An earlier start that wakes goes on using its own folder's name, and so finds nothing. Each
// name begins with a number, which is highest for the last start.
func (j *job) adoptStore(store string) (string, error) {
	const serverFolder = "jetstream" // all that the server makes in its store
	entries, _ := os.ReadDir(store)  // a store that cannot be read is of no use
	// What was listed before this is not a later start's.
	if err := j.lock.Confirm(); err != nil {
		return "", err
	}
	last, number := store, 0 // format 1 has the server's folder at the top
	for _, entry := range entries {
		var n int
		if _, err := fmt.Sscanf(entry.Name(), "%d-", &n); err == nil && n > number {
			last, number = filepath.Join(store, entry.Name()), n
		}
	}
	j.store = filepath.Join(store, fmt.Sprintf("%d-%s", number+1, rand.Text()[:8]))
	// If this fails, the tasks whose results were only there run again.
	if number > 0 {
		_ = os.Rename(last, j.store)
	} else if len(entries) > 0 {
		_ = cmp.Or(os.Mkdir(j.store, 0o700), os.Rename(filepath.Join(last, serverFolder), filepath.Join(j.store, serverFolder)))
	}
	for _, entry := range entries {
		_ = os.RemoveAll(filepath.Join(store, entry.Name())) // the next start tries again
	}
	return j.store, nil
}

// removeStore deletes the store of a job that has finished. If it cannot, the next start tries again.
func (j *job) removeStore() {
	_ = os.RemoveAll(j.store)
	_ = os.Remove(filepath.Dir(j.store))
}
