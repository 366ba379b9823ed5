package jobdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/sync/errgroup"

	"salvo/internal/store/fence"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
)

// Suffix turns the name of a task file into that of its job directory.
const Suffix = ".salvo"

const (
	formatFile      = "format"
	settingsFile    = "settings"
	environmentFile = "environment"
	journalFile     = "tasks.journal"
	taskLogFile     = "task.log"
	removedFile     = taskLogFile + tasklog.RemovedSuffix
	acceptLossFile  = "accept-loss"
	outputFile      = "output.pack"
	blobsFile       = "blobs.pack"
	summaryFile     = "summary"
	runFile         = "run.json"
	jobLogFile      = "job.log"
	diagnosticsFile = "salvo.log"
	accessFile      = "access"
	checkpointDir   = "checkpoint"
	ownerFile       = "owner"
	takeoverFile    = "owner.takeover"
	unfencedFile    = "owner.unfenced"
	lockFile        = "lock"
)

// GrantsFolder is where worker jobs record what they were granted. Package submit owns its files.
const GrantsFolder = "batch.grants"

// contents lists what one job leaves in its directory. The journal is last, so
// that a MoveAside that was cut short can be done again.
var contents = []string{
	checkpointDir, runFile, summaryFile, taskLogFile, removedFile, outputFile, jobLogFile, diagnosticsFile,
	GrantsFolder, accessFile, acceptLossFile, environmentFile, settingsFile, blobsFile, journalFile,
}

// ErrNoJob means that a path is no job directory and has none beside it.
var ErrNoJob = errors.New("no job")

// Dir is a job directory of a known format.
type Dir struct {
	Path string // absolute
	// Witness, if set, is asked before a coordinator is taken for dead by the age of its heartbeat.
	Witness Witness

	fence    *fence.Fence    // set in the Dir of a Lock
	creating *errgroup.Group // set by BeginCreate, for a new directory
	version  int             // of the format, as Open or the Lock found it, or 0. It can only rise
}

// Open finds the job directory at path, or beside the task file at path.
func Open(path string) (*Dir, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	for _, candidate := range []string{abs, abs + Suffix} {
		if info, err := os.Stat(candidate); errors.Is(err, fs.ErrPermission) {
			return nil, err
		} else if err != nil || !info.IsDir() {
			continue
		}
		d := &Dir{Path: candidate}
		if version, err := d.format(); err == nil {
			d.version = version
			return d, d.checkSettings()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return d, err
		}
		if err := d.checkFormatLost(); err != nil {
			return nil, err
		}
	}
	if info, err := os.Stat(abs); err == nil && info.Mode().IsRegular() {
		return nil, fmt.Errorf("%w beside %s: salvo run starts one, and if it was given a --job-dir, name that", ErrNoJob, path)
	}
	return nil, fmt.Errorf("%w at %s: give a job directory, or the task file beside one", ErrNoJob, path)
}

// AsTyped returns the path of the directory in the words that Open was given.
func (d *Dir) AsTyped(path string) string {
	if abs, _ := filepath.Abs(path); abs != d.Path {
		return filepath.Clean(path) + Suffix
	}
	return path
}

// Create opens the job directory at path, and makes it first if need be. It
// shares a folder with other files, but refuses one where it would replace any.
func Create(path string) (*Dir, error) {
	d, err := BeginCreate(path)
	if err != nil {
		return d, err
	}
	return d, d.Created()
}

// BeginCreate is Create, but leaves a new directory's format file to be written in the background.
// The caller goes on with Created or LockFor, which wait for that.
func BeginCreate(path string) (*Dir, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: abs}
	if os.Mkdir(abs, 0o777) != nil {
		if _, err := d.format(); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return d, err
		}
		if err := makeFolders(abs); err != nil {
			return nil, fmt.Errorf("make the job directory: %w (choose another with --job-dir)", err)
		}
		if err := d.checkVacant(path); err != nil {
			// Looked at again: a run that starts beside this one writes it first.
			if _, formatErr := d.format(); !errors.Is(formatErr, fs.ErrNotExist) {
				return d, formatErr
			}
			return nil, err
		}
	}
	d.creating = new(errgroup.Group)
	d.creating.Go(d.writeFormat)
	d.creating.Go(func() error {
		syncName(abs) // whoever made it, such as Claim or the user, may not have
		return nil
	})
	return d, nil
}

// Created waits for what BeginCreate began.
func (d *Dir) Created() error {
	if d.creating == nil {
		return nil
	}
	if err := d.creating.Wait(); err != nil {
		return fmt.Errorf("make the job directory: %w (choose another with --job-dir)", err)
	}
	return nil
}

// checkVacant fails if a folder with no format file holds a file that a job would replace.
func (d *Dir) checkVacant(typed string) error {
	entries, _ := os.ReadDir(d.Path) // the lock reports an error
	if hasName(entries, journalFile) {
		if err := d.checkFormatLost(); err != nil {
			return err
		}
	}
	for _, entry := range slices.Backward(entries) {
		if name := entry.Name(); name == ownerFile || slices.Contains(contents, name) {
			return fmt.Errorf("%s is no job directory, yet holds %q: choose another with --job-dir", typed, name)
		}
	}
	return nil
}

// hasName reports whether the name of some entry starts with prefix, as that of a compressed copy does.
func hasName(entries []fs.DirEntry, prefix string) bool {
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), prefix) })
}

// makeFolders is os.MkdirAll, and puts on disk the names of the folders that it makes above path.
func makeFolders(path string) error {
	var missing []string
	for above := filepath.Dir(path); ; above = filepath.Dir(above) {
		if _, err := os.Stat(above); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, above)
	}
	err := os.MkdirAll(path, 0o777)
	for _, folder := range missing {
		syncName(folder)
	}
	return err
}

// syncName puts the name of a folder on disk, unless the user may not read the folder above it.
func syncName(folder string) { _ = tasklog.SyncDir(folder) }

// MoveAside moves the job's files to a new directory beside this one and
// returns its path, or "" if there were none. Other files stay where they are.
// d is the Dir of a Lock.
func (d *Dir) MoveAside() (string, error) {
	if d.lacks(journalFile) && d.lacks(settingsFile) && d.CheckFiles() == nil {
		return "", nil
	}
	base := d.Path + "." + time.Now().Format("20060102-150405")
	aside := &Dir{Path: base}
	err := os.Mkdir(aside.Path, 0o777)
	for n := 2; errors.Is(err, fs.ErrExist); n++ {
		aside.Path = fmt.Sprintf("%s-%d", base, n)
		err = os.Mkdir(aside.Path, 0o777)
	}
	if err != nil {
		return "", err
	}
	syncName(aside.Path)
	if err := aside.writeFormat(); err != nil {
		return "", err
	}
	for _, name := range contents {
		if compressed := tally.Compressed(d.file(name)); compressed != "" {
			if err := d.fence.MoveOut(compressed, aside.file(filepath.Base(compressed))); err != nil {
				return "", err
			}
		}
		if err := d.fence.MoveOut(d.file(name), aside.file(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return aside.Path, cmp.Or(tasklog.SyncDir(aside.file(journalFile)), tasklog.SyncDir(d.file(journalFile)))
}

// Files names the task log and the files that go with it.
func (d *Dir) Files() tally.Files {
	return tally.Files{
		Log: d.file(taskLogFile), Pack: d.file(outputFile), Summary: d.file(summaryFile),
		Settings: d.file(settingsFile), AcceptLoss: d.file(acceptLossFile), Fence: d.fence,
	}
}

// AccessPath names the file that lets its reader into the live job.
func (d *Dir) AccessPath() string { return d.file(accessFile) }

// SaveStart saves the settings of a start as SaveSettings does, and then its access file. Settings
// promise that the job's other files are there, so it first waits for pending, which may still be
// making some, and puts their names on disk.
func (d *Dir) SaveStart(s Settings, access []byte, pending func() error) error {
	data, err := msgpack.Marshal(s)
	if err != nil {
		return err
	}
	settings, names := d.fence.Begin(fence.File{Path: d.file(settingsFile), Data: data}), tasklog.OpenDirOf(d.file(settingsFile))
	defer settings.Discard()
	defer names.Close()
	if err := pending(); err != nil {
		return err
	}
	way := d.fence.Begin(fence.File{Path: d.AccessPath(), Data: access, Private: true, Unsynced: true})
	defer way.Discard()
	if err := names.Sync(); err != nil {
		return cmp.Or(d.fence.Confirm(), err)
	}
	if err := settings.Commit(); err != nil {
		return err
	}
	var last errgroup.Group
	last.Go(names.Sync)
	return cmp.Or(way.Commit(), last.Wait())
}

// RemoveAccess removes the access file. One that is left behind opens nothing.
func (d *Dir) RemoveAccess() { _ = d.fence.Remove(d.AccessPath()) }

// CheckpointPath names the default folder of JetStream's store.
func (d *Dir) CheckpointPath() string { return d.file(checkpointDir) }

// OpenDiagnostics opens for appending the file that takes the broker's and the
// launchers' own messages.
func (d *Dir) OpenDiagnostics() (*os.File, error) {
	return d.fence.Open(d.file(diagnosticsFile), os.O_WRONLY|os.O_APPEND, 0o666)
}

func (d *Dir) file(name string) string { return filepath.Join(d.Path, name) }

func (d *Dir) replace(name string, data []byte) error {
	return d.fence.Replace(fence.File{Path: d.file(name), Data: data})
}

// replaceForGood is replace, and then no power cut can undo it.
func (d *Dir) replaceForGood(name string, data []byte) error {
	names := tasklog.OpenDirOf(d.file(name))
	defer names.Close()
	if err := d.replace(name, data); err != nil {
		return err
	}
	return names.Sync()
}
