package terminal

import (
	"strconv"

	"salvo/internal/units"
	"salvo/schema"
)

// Campaign sums up what a job has had of a cluster, over all its starts.
type Campaign struct {
	Rounds    int `json:"rounds"`     // starts in a batch job
	BatchJobs int `json:"batch_jobs"` // those, and the worker jobs that have started
	// These are in core-hours: what the job was given, what its tasks held of that, and the CPU time that they used.
	Granted float64 `json:"granted_core_hours"`
	Held    float64 `json:"held_core_hours"`
	Used    float64 `json:"used_core_hours"`
}

// newCampaign returns the zero Campaign for a job that has had no batch job.
func newCampaign(run schema.Run, cores CoreUse) Campaign {
	if run.Rounds+run.WorkerJobs == 0 {
		return Campaign{}
	}
	return Campaign{
		Rounds: run.Rounds, BatchJobs: run.Rounds + run.WorkerJobs,
		Granted: (run.Granted + run.WorkersGranted) / 3600, Held: cores.HeldSeconds / 3600, Used: cores.CPUSeconds / 3600,
	}
}

func (p *page) campaign(s *Status) {
	if c := s.Campaign; c.BatchJobs > 0 {
		p.flow(label("Campaign"), " ", phrases(when(c.Rounds > 0, "%s", units.Counted(uint64(c.Rounds), "round")), units.Counted(uint64(c.BatchJobs), "batch job"),
			coreHours(c.Granted)+" core-hours granted", coreHours(c.Held)+" held by tasks"+when(c.Granted > 0, " (%s)", percent(c.Held, c.Granted)), coreHours(c.Used)+" used")...)
	}
	if s.Pool != "" {
		p.prose(label("Pool"), normal, s.Pool)
	}
}

func coreHours(hours float64) string {
	if hours >= 100 {
		return units.Grouped(uint64(hours + 0.5))
	}
	return strconv.FormatFloat(hours, 'f', 2, 64)
}
