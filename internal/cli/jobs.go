package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"salvo/internal/client"
	"salvo/internal/store/jobdir"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// jobsAtOnce is how many jobs are read side by side, since each may wait for its coordinator or a file server.
const jobsAtOnce = 16

// foundJob is a job directory of the current folder.
type foundJob struct {
	status terminal.Status
	newest time.Time // its last start, or else when its directory last changed
	err    error
}

// listJobs prints the status of each job in the current folder, newest first.
func (a *App) listJobs(ctx context.Context, asJSON bool) error {
	entries, err := os.ReadDir(".")
	if err != nil {
		return err
	}
	names := []string{"."}
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	found := make([]*foundJob, len(names))
	var reading errgroup.Group
	reading.SetLimit(jobsAtOnce)
	for i, name := range names {
		reading.Go(func() error {
			found[i] = a.findJob(ctx, name)
			return nil
		})
	}
	_ = reading.Wait() // each job has its own error
	found = slices.DeleteFunc(found, func(job *foundJob) bool { return job == nil })
	slices.SortStableFunc(found, func(x, y *foundJob) int { return y.newest.Compare(x.newest) })
	var jobs []terminal.Status
	for _, job := range found {
		if job.err != nil {
			a.sayf("warning: %s cannot be read: %v", job.status.Dir, job.err)
		} else {
			jobs = append(jobs, job.status)
		}
	}
	if len(found) == 0 {
		a.sayf("this folder has no job: give a job directory, or the task file beside one")
	}
	return a.toStdout(func(out io.Writer) (err error) {
		if !asJSON {
			return terminal.WriteJobs(out, jobs, terminal.StyleOf(a.Stdout, a.Env))
		}
		for _, job := range jobs {
			err = cmp.Or(err, export.WriteJSON(out, job))
		}
		return err
	})
}

// findJob returns nil for what is no job directory, or cannot be told from other folders.
func (a *App) findJob(ctx context.Context, name string) *foundJob {
	dir, err := client.OpenNow(name)
	if dir == nil && (errors.Is(err, jobdir.ErrNoJob) || errors.Is(err, os.ErrPermission)) || dir != nil && dir.AsTyped(name) != name {
		return nil
	}
	job := &foundJob{err: err}
	if err == nil {
		job.status, job.err = statusSource{&client.Monitor{Dir: dir, Env: a.Env}, name}.load(ctx)
	}
	job.status.Dir, job.newest = name, job.status.Started
	if info, err := os.Stat(name); err == nil && (job.newest.IsZero() || job.status.State == schema.Queued) {
		job.newest = info.ModTime()
	}
	return job
}
