package slots

import (
	"strconv"

	"salvo/internal/units"
	"salvo/schema"
)

// Describe returns resources in the words of a task's options.
func Describe(r schema.Resources) string {
	text := "cores=" + strconv.Itoa(r.Cores)
	if r.Memory > 0 {
		text += " memory=" + units.ExactSize(r.Memory)
	}
	if r.Devices() > 0 {
		text += " gpus=" + r.GPUText()
	}
	for need := range r.Needs.All() {
		text += " " + DescribeNeed(need)
	}
	return text
}
