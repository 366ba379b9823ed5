package broker

import (
	"strings"
	"testing"
)

func TestAPortInUseIsNamedAndCostsNoResults(t *testing.T) {
	config := testConfig(t)
	b, stop := start(t, config)
	report(t, b.Conn, "uncollected")
	stop()
	blocked := config
	blocked.Listen = silentPort(t)
	if _, err := Open(t.Context(), blocked); err == nil || !strings.Contains(err.Error(), blocked.Listen) {
		t.Fatalf("got %v", err)
	}
	b, _ = start(t, config)
	if got := salvage(t, b); len(got) != 1 {
		t.Errorf("salvaged %q after a start that could not listen", got)
	}
}
