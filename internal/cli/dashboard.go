package cli

import (
	"salvo/internal/client"
	"salvo/internal/store/jobdir"
	"salvo/internal/view/dashboard"
)

// dashboardSource gives a page the same state of a job as status shows.
func (a *App) dashboardSource(dir *jobdir.Dir, typed string) dashboard.Source {
	monitor := &client.Monitor{Dir: dir, Env: a.Env}
	return dashboard.Source{Dir: dir, Name: typed, Run: monitor.Run, Defaults: storedDefaults}
}
