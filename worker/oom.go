package worker

import (
	"context"
	"syscall"

	"salvo/internal/units"
	"salvo/worker/process"
)

// runGrowing runs an attempt whose task has a max-memory. The kernel may kill it for want of memory
// before this worker sees it pass its own, and that looks like any other SIGKILL, or like a
// shell's report of one. The kernel's count of such kills tells them apart.
func (n *node) runGrowing(ctx context.Context, spec process.Spec) process.Outcome {
	before := n.oomKills()
	outcome := n.executor.Run(ctx, spec)
	killed := outcome.Signal == syscall.SIGKILL || outcome.Exit == 128+int(syscall.SIGKILL)
	if outcome.Ended == process.Exited && killed && n.oomKills() > before {
		outcome.Ended = process.OutOfMemory
		outcome.Reason = "the kernel killed it for want of memory, of which it had " + units.FormatSize(spec.Task.Memory)
	}
	return outcome
}
