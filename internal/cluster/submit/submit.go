package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/store/jobdir"
)

// submitPatience is long, because giving up leaves it unknown whether the job is in the queue.
const submitPatience = 5 * time.Minute

// submission is one call of a scheduler's submit command.
type submission struct {
	dir   string
	role  Role
	after string // the batch job that should start first, or ""
	lease Lease
}

func (s submission) script() string { return filepath.Join(s.dir, s.role.file(".sh")) }

var plainPath = regexp.MustCompile(`^[\w./+-]+$`)

// schedulerLog returns where the scheduler's own notes on a batch job go. They
// are given up if it might read a pattern, a host or a list into the path, and
// fail the job. The script's messages are kept either way.
func (submission) schedulerLog(path string) string {
	if plainPath.MatchString(path) {
		return path
	}
	return os.DevNull
}

// Submit writes the plan's files into its job directory, which must exist, and
// submits them. If the scheduler refuses any, none stays in the queue.
func (p *Plan) Submit(ctx context.Context, env []string) ([]BatchJob, error) {
	// The record starts anew below, so the last submission's worker jobs are removed now, but for those
	// that a new pool can take over. If that fails, they only join the job or leave again.
	_ = removeWorkers(ctx, p.Dir, env, func(job BatchJob) bool { return job.Role != Pooled || p.Pool == nil || job.Scheduler != p.Scheduler })
	var kept []BatchJob
	if p.Pool != nil {
		queued, _ := Queued(ctx, p.Dir, env) // one that is not in the record does not start
		kept = slices.DeleteFunc(queued, func(job BatchJob) bool { return job.Role != Pooled || job.Scheduler != p.Scheduler })
	}
	if err := p.write(p.roles()...); err != nil {
		return nil, err
	}
	former, _ := LastRequest(p.Dir) // one that cannot be read is not repeated
	asked := terms{Scheduler: p.Scheduler, Workers: p.Workers, Resubmit: p.Resubmit, Follows: p.Follows, Place: jobdir.PlaceOf(p.Dir), Request: p.Request, Pool: p.Pool}
	if p.Workers > 0 {
		asked.Array = p
	}
	if err := appendRecord(p.Dir, entry{Terms: &asked}, kept...); err != nil {
		return nil, err
	}
	var jobs []BatchJob
	after := ""
	for _, role := range p.roles() {
		job, err := submission{dir: p.Dir, role: role, after: after}.send(ctx, env, p.Scheduler, p.Folder)
		if err != nil {
			_, undoErr := Cancel(ctx, p.Dir, env)
			if undoErr = errors.Join(undoErr, appendRecord(p.Dir, entry{Request: &former})); undoErr != nil {
				err = fmt.Errorf("%w; and then: %w", err, undoErr)
			}
			return nil, err
		}
		jobs, after = append(jobs, job), job.ID
	}
	return jobs, nil
}

// write puts the files of some roles into the job directory.
func (p *Plan) write(roles ...Role) error {
	files, err := p.FilesOf(roles...)
	if err != nil {
		return err
	}
	for _, file := range files {
		// A script holds the values of --env.
		if err := renameio.WriteFile(filepath.Join(p.Dir, file.Name), []byte(file.Text), 0o600, renameio.WithTempDir(p.Dir), renameio.WithStaticPermissions(0o600)); err != nil {
			return err
		}
	}
	return nil
}

// send submits from folder, which schedulers pass on to the job, and records the result.
func (s submission) send(ctx context.Context, env []string, name, folder string) (BatchJob, error) {
	d, err := dialectOf(name)
	if err != nil {
		return BatchJob{}, err
	}
	command, idPattern := d.submit(s)
	command.Dir, command.Timeout = cmp.Or(command.Dir, folder), submitPatience
	client := scheduler.ClientEnv(env)
	if name == scheduler.Slurm {
		script, err := os.ReadFile(s.script())
		if err != nil {
			return BatchJob{}, err
		}
		client = withoutOverrides(client, string(script))
	}
	answer, err := client.Run(ctx, command)
	if err != nil {
		return BatchJob{}, fmt.Errorf("%s was not submitted: %w", s.script(), err)
	}
	id := idPattern.FindStringSubmatch(answer)
	if id == nil {
		return BatchJob{}, fmt.Errorf("%s named no job number, so look in the queue before trying again: it said %q", command.Argv[0], answer)
	}
	host, _ := os.Hostname()
	job := BatchJob{Scheduler: name, ID: id[1], Role: s.role, State: Waiting, SubmitHost: host, Lease: s.lease}
	if err := appendRecord(s.dir, entry{Job: &job}); err != nil {
		return job, fmt.Errorf("batch job %s is queued, but could not be recorded: %w", job.ID, err)
	}
	return job, nil
}
