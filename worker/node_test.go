package worker

import (
	"strings"
	"testing"

	"salvo/internal/node/host"
	"salvo/schema"
)

func TestWarnsOfFewerCPUsThanGranted(t *testing.T) {
	for usable, want := range map[int]string{2: "granted 8 cores but may use only 2", 8: ""} {
		n := &node{Node: host.Node{Cores: usable, TotalCores: 64}}
		err := n.size(schema.Resources{Cores: 8}, "", 0)
		if got := strings.Join(n.notes, ""); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%d usable: got %q, %v", usable, got, err)
		}
	}
}
