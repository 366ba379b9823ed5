package terminal

import (
	"strings"

	"salvo/internal/units"
	"salvo/schema"
)

const stagesOnTerminal = 12

// stages adds each stage's progress, and what holds up the rest of it.
func (p *page) stages(s *Status) {
	if len(s.Stages) == 0 {
		return
	}
	p.heading("Stages")
	shown := s.Stages
	for n := p.limit(len(shown), stagesOnTerminal); len(shown) > n && shown[0].Success == shown[0].Tasks; {
		shown = shown[1:] // a short list starts where the work is
	}
	shown = shown[:p.limit(len(shown), stagesOnTerminal)]
	var rows [][]span
	for _, stage := range shown {
		row := []span{
			normal.of(stage.Name), {}, normal.of(units.Grouped(stage.Success) + " of " + units.Grouped(stage.Tasks)),
			red.of(when(stage.Failed > 0, "%s failed", units.Grouped(stage.Failed))),
			yellow.of(when(stage.Skipped > 0, "%s skipped", units.Grouped(stage.Skipped))), normal.of(holdUp(stage)),
		}
		if p.style.Terminal() {
			row[1] = green.of(meterBlocks(int(stage.Success), int(stage.Tasks)))
		}
		rows = append(rows, row)
	}
	p.table("llrrrl", rows, 1)
	if more := len(s.Stages) - len(shown); more > 0 {
		p.command("  and "+units.Grouped(uint64(more))+" more: ", Command("status", s.Dir)+" | less")
	}
}

func holdUp(stage schema.Stage) string {
	var reasons []string
	if stage.Blocked > 0 {
		parents := "a parent"
		if len(stage.WaitsFor) > 0 {
			parents = strings.Join(stage.WaitsFor, ", ")
		}
		reasons = append(reasons, units.Grouped(stage.Blocked)+" waiting for "+parents)
	}
	if stage.Barred > 0 {
		reasons = append(reasons, units.Grouped(stage.Barred)+" behind a barrier")
	}
	return strings.Join(reasons, "; ")
}
