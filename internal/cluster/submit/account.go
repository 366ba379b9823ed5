package submit

import (
	"fmt"

	"salvo/internal/cluster/scheduler"
)

// The directives that name an account and a quality of service, where a scheduler has them.
var (
	accountDirectives = map[string]string{
		scheduler.Slurm: "--account=%s", scheduler.GridEngine: "-A %s", scheduler.Torque: "-A %s", scheduler.PBSPro: "-A %s",
		scheduler.LSF: "-P %s", scheduler.HTCondor: "accounting_group = %s",
	}
	// Torque leaves this one to Moab or Maui.
	qosDirectives = map[string]string{scheduler.Slurm: "--qos=%s", scheduler.Torque: "-l qos=%s"}
)

// accounting returns the directives for the plan's account and quality of service.
func (p *Plan) accounting() (l lines) {
	l.add(p.Account != "", accountDirectives[p.Scheduler], p.Account)
	l.add(p.QOS != "", qosDirectives[p.Scheduler], p.QOS)
	return l
}

func (p *Plan) checkQOS() error {
	if p.QOS != "" && qosDirectives[p.Scheduler] == "" {
		return fmt.Errorf("--qos is for slurm and torque, and %s has none: use --queue, or pass what the site wants with --scheduler-arg", p.Scheduler)
	}
	return nil
}
