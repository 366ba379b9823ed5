package cli

import (
	"context"

	"salvo/internal/dashboard"
	"salvo/internal/jobdir"
	"salvo/internal/remote"
	"salvo/schema"
)

// dashboardSource gives a page the same state of a job as status shows.
func (a *App) dashboardSource(dir *jobdir.Dir, typed string) dashboard.Source {
	status := &statusSource{dir: dir, typed: typed, env: a.Env}
	return dashboard.Source{Dir: dir, Name: typed, Run: func(ctx context.Context) (schema.Run, error) {
		run, err := remote.Run(ctx, dir)
		if run.State == schema.Stopped || run.State == schema.Finished {
			status.consultQueue(ctx, &run)
		}
		return run, err
	}}
}
