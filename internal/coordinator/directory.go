package coordinator

import (
	"cmp"
	"context"
	"os"
	"sync"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/localdisk"
)

// takeDir makes the job directory, and takes its lock.
func (j *job) takeDir(ctx context.Context) error {
	config := &j.config
	dir, err := jobdir.BeginCreate(config.Dir)
	if err != nil {
		return err
	}
	j.onNetwork = sync.OnceValue(func() bool { return !localdisk.Holds(dir.Path) })
	go j.onNetwork()
	if err := dir.CheckPrivate(ctx); err != nil {
		return cmp.Or(dir.Created(), err)
	}
	if config.Watch != nil {
		config.Watch(dir)
	}
	batch := jobdir.Batch{Scheduler: config.Allocation.Scheduler, ID: config.Allocation.JobID}
	if j.lock, err = dir.LockFor(ctx, jobdir.Claimant{JobID: config.JobID, Batch: batch, Say: j.sayf}); err != nil {
		return err
	}
	j.atRelease(j.lock.Release)
	j.atRelease(j.closeFiles)
	j.dir = j.lock.Dir()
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

// closeFiles ends all use of the job's files. On a file server each close is a round trip.
func (j *job) closeFiles() {
	_ = j.background.Wait() // what matters was waited for earlier
	var closing sync.WaitGroup
	for _, file := range j.files {
		closing.Go(func() { _ = file.Close() }) // all that counts was synced
	}
	closing.Wait()
	j.files = nil
}

// diagnostics is the file for the broker's and the launchers' messages. A start does not wait for it to open.
type diagnostics struct {
	open func() (*os.File, error) // gives the same file each time
}

func (d *diagnostics) Write(p []byte) (int, error) {
	file, err := d.open()
	if err != nil {
		return 0, err
	}
	return file.Write(p)
}

func (d *diagnostics) touch() error {
	_, err := d.open()
	return err
}

func (d *diagnostics) Close() error {
	file, err := d.open()
	if err != nil {
		return err
	}
	return file.Close()
}
