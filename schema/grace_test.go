package schema

import (
	"testing"
	"time"
)

func TestStopMargin(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		walltime, asked time.Duration
		given           bool
		margin, grace   time.Duration
		refused         bool
	}{
		{30 * s, 10 * s, true, 15 * s, 10 * s, false},
		{30 * s, 24 * s, true, 29 * s, 24 * s, false},
		{time.Hour, 30 * time.Minute, true, 30*time.Minute + 5*s, 30 * time.Minute, false},
		{30 * s, 10 * s, false, 15 * s, 10 * s, false},
		{6 * s, 10 * s, false, 3 * s, 2 * s, false},
		{-s, 10 * s, false, 0, 0, false},
		{30 * s, 25 * s, true, 15 * s, 10 * s, true},
	} {
		margin, grace, err := Terms{Grace: c.asked, GraceGiven: c.given}.StopMargin(c.walltime)
		if margin != c.margin || grace != c.grace || (err != nil) != c.refused {
			t.Errorf("%+v: got a margin of %v, a grace of %v and %v", c, margin, grace, err)
		}
	}
}
