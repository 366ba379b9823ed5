package coordinator

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/localdisk"
)

// serverFolder is all that the embedded server makes in its store.
const serverFolder = "jetstream"

// placeStore returns JetStream's folder, with what the last start left in its own. Only this start
// knows the folder: an earlier one that wakes goes on using its own folder's name, and so finds nothing.
func (j *job) placeStore() (string, error) {
	root, isLocal, err := j.storeRoot()
	if err != nil {
		return "", err
	}
	own := []string{storeOf(j.settings)}
	if j.config.Broker.Store != "" {
		own = append(own, root)
	}
	if j.lock.MayHaveCheckpoint() {
		own = append(own, j.dir.CheckpointPath())
	}
	earlier, discarded := entriesOf(own...), entriesOf(storeOf(j.former))
	// What was listed before this is not a later start's.
	if len(earlier)+len(discarded) > 0 {
		if err := j.lock.Confirm(); err != nil {
			return "", err
		}
	}
	last, number := lastServerFolder(earlier)
	j.settings.Store, j.store = root, filepath.Join(root, fmt.Sprintf("%d-%s", number+1, rand.Text()[:8]))
	// If this fails, the tasks whose results were only there run again.
	if to := filepath.Join(j.store, serverFolder); last != "" && os.MkdirAll(j.store, 0o700) == nil && os.Rename(last, to) != nil {
		_ = os.CopyFS(to, os.DirFS(last))
	}
	for _, path := range append(earlier, discarded...) {
		_ = os.RemoveAll(path) // the next start tries again
	}
	for _, old := range append(own, storeOf(j.former)) {
		if old != root && old != "" {
			_ = os.Remove(old) // it fails if a later start is using it
		}
	}
	if isLocal {
		var sweeping sync.WaitGroup
		sweeping.Go(func() { localdisk.Sweep(j.tempDirs()) })
		j.atRelease(sweeping.Wait)
	}
	return j.store, nil
}

// storeRoot returns the folder that holds this start's store, and whether that was made on the node's own disk.
func (j *job) storeRoot() (root string, isLocal bool, err error) {
	config := j.config.Broker
	if config.Store != "" { // jobs may share it
		root, err = filepath.Abs(filepath.Join(config.Store, "salvo-"+j.settings.UID))
		return root, false, err
	}
	if len(config.URLs) > 0 || !j.onNetwork() {
		return j.dir.CheckpointPath(), false, nil
	}
	folder, err := localdisk.Make(j.tempDirs(), j.settings.UID)
	if err != nil {
		j.sayf("the store stays in the job directory, which is slow on a network file system: %v. Name a folder with --store", err)
		return j.dir.CheckpointPath(), false, nil
	}
	j.atRelease(folder.Remove) // also after a stop, since the next start may be on another node
	return folder.Path, true, nil
}

// tempDirs lists where a node may have room on a disk of its own, the best first.
func (j *job) tempDirs() []string {
	return []string{scheduler.Environ(j.config.Env).Get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"}
}

// storeOf returns the folder outside the job directory that held a job's last store, or "".
func storeOf(s jobdir.Settings) string {
	if filepath.Base(s.Store) == "salvo-"+s.UID || localdisk.IsOf(s.Store, s.UID) {
		return s.Store
	}
	return ""
}

// entriesOf returns the paths in some folders. One that cannot be read, as on another node's disk, has none.
func entriesOf(folders ...string) (paths []string) {
	for _, folder := range slices.Compact(folders) {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// lastServerFolder finds the last start's files among stores. The name of each store begins
// with a number, which is highest for the last start.
func lastServerFolder(stores []string) (last string, number int) {
	for _, path := range stores {
		var n int
		if _, err := fmt.Sscanf(filepath.Base(path), "%d-", &n); err == nil && n > number {
			last, number = filepath.Join(path, serverFolder), n
		} else if filepath.Base(path) == serverFolder { // format 1 has it at the top
			last = cmp.Or(last, path)
		}
	}
	return last, number
}

// removeStore deletes the store of a job that has finished. If it cannot, the next start tries again.
func (j *job) removeStore() {
	if len(j.config.Broker.URLs) > 0 {
		return
	}
	_ = os.RemoveAll(j.store)
	_ = os.Remove(filepath.Dir(j.store))
}
