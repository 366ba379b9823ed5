package cli

import (
	"context"

	"salvo/internal/client"
	"salvo/internal/store/jobdir"
	"salvo/internal/view/dashboard"
	"salvo/schema"
)

// dashboardSource gives a page the same state of a job as status shows.
func (a *App) dashboardSource(dir *jobdir.Dir, typed string) dashboard.Source {
	status := &statusSource{dir: dir, typed: typed, env: a.Env}
	return dashboard.Source{Dir: dir, Name: typed, Run: func(ctx context.Context) (schema.Run, error) {
		run, err := client.Run(ctx, dir)
		if run.State == schema.Stopped || run.State == schema.Finished {
			status.consultQueue(ctx, &run)
		}
		return run, err
	}}
}
