package client

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"salvo/internal/cluster/submit"
	"salvo/internal/units"
	"salvo/schema"
)

// A coordinator saves its state every 5 s. One that is out of reach, but does that, is only behind a firewall.
const (
	missedSave  = 6 * time.Second
	silentAfter = 20 * time.Second
)

// explainSilence corrects the saved state of a coordinator that holds the job and does not answer.
func (m *Monitor) explainSilence(ctx context.Context, run *schema.Run) {
	host, _ := os.Hostname()
	switch silence := time.Since(run.Updated); {
	case run.Host == host && isSuspended(run.PID):
		run.End(schema.Suspended, fmt.Sprintf("its coordinator, process %d on %s, is suspended", run.PID, host), "")
	case silence > missedSave && m.batchJobIsHeld(ctx):
		run.End(schema.Suspended, "the scheduler has suspended its batch job", "")
	case silence > silentAfter:
		run.End(schema.Silent, "its coordinator has not been heard from for "+units.RoughTime(silence)+
			": it may be suspended, or its node or file system may have stalled", "")
	}
}

// isSuspended reports whether a signal has stopped a process of this host.
func isSuspended(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return strings.Contains(string(status), "\nState:\tT")
}

func (m *Monitor) batchJobIsHeld(ctx context.Context) bool {
	if batch := m.Dir.HolderBatch(); batch.ID != "" && time.Since(m.heldAsked) >= askQueueEvery {
		ctx, cancel := context.WithTimeout(ctx, queueAnswerWithin)
		defer cancel()
		state, _ := submit.StateOf(ctx, batch, m.Env) // with no answer, the job is only known to be silent
		m.held, m.heldAsked = state == submit.Held, time.Now()
	}
	return m.held
}
