package coordinator

import (
	"cmp"
	"context"
	"time"

	"salvo/internal/cluster/pool"
	"salvo/internal/cluster/submit"
	"salvo/internal/coordinator/fleet"
	"salvo/internal/units"
	"salvo/producer/intake"
	"salvo/schema"
)

// keepPool has the pool follow the job's backlog.
func (j *job) keepPool(ctx context.Context) {
	share, _ := units.ParseShare(j.config.Terms.Slots) // it is zero if none was given
	j.config.Pool.Run(ctx, j.sayf, func() pool.Load {
		load := pool.Load{Workers: j.roster.Offers(), Slots: share, Named: j.config.Declared.Node}
		if !j.roster.Count().Paused {
			load.Backlog = j.ledger.Pending()
		}
		return load
	}, func() bool {
		// Until the job's own workers have joined, any task seems to lack one.
		count := j.roster.Count()
		return count.Expected == 0 || count.Joined > len(j.config.Allocation.Nodes)
	}, func(outlook submit.Outlook) {
		j.roster.KeepIdle(outlook.Gathering)
		j.roster.Retire(outlook.Retire)
		j.mu.Lock()
		defer j.mu.Unlock()
		j.outlook, j.run.Pool = outlook, outlook.Text
	})
}

// watchPool stops a closed job whose tasks all wait for workers that the pool cannot get. They stay
// to be run, as with a larger budget.
func (j *job) watchPool(passed time.Duration, state intake.State, count fleet.Count, w *watch) {
	j.mu.Lock()
	outlook := j.outlook
	j.mu.Unlock()
	stuck := state.Unserved > 0 && state.Unserved+state.TooLong == state.Admitted && count.Expected == 0 && !count.Paused && !state.Open
	if w.hopeless += passed; !stuck || !outlook.Hopeless {
		w.hopeless = 0
	} else if w.hopeless > j.config.Pool.Period()*2 { // so the outlook is from after the job got stuck
		j.stop(schema.Stop, "the pool gets no worker that has "+state.Lacking+": "+cmp.Or(outlook.Obstacle, outlook.Text))
	}
}
