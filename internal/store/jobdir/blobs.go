package jobdir

import "os"

// OpenBlobs opens the file of package blobs for writing. The caller holds the lock, and puts the file's
// name on disk with SaveStart.
func (d *Dir) OpenBlobs() (*os.File, error) { return d.fence.Open(d.file(blobsFile), os.O_RDWR, 0o600) }

// HasBlobs reports whether a script has run the job.
func (d *Dir) HasBlobs() bool { return !d.lacks(blobsFile) }

// Trusted names the files of a job directory that decide what is run, and what is taken for its result.
func Trusted() []string {
	return []string{settingsFile, journalFile, blobsFile, taskLogFile, outputFile}
}
