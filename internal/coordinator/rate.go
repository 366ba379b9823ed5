package coordinator

import "time"

// A rate looks back at least shortestLook, and as far as it takes to see enough
// tasks end, so that it is steady for long tasks and prompt for short ones.
const (
	shortestLook = 10 * time.Second
	enoughEnded  = 200
)

// rate measures how fast tasks end.
type rate struct {
	ended   uint64
	elapsed time.Duration
	marks   []mark // at most one a second, and only where ended has grown
}

type mark struct {
	ended   uint64
	elapsed time.Duration
}

func (r *rate) pass(passed time.Duration) {
	if n := len(r.marks); n == 0 {
		r.marks = append(r.marks, mark{})
	} else if last := r.marks[n-1]; r.ended > last.ended && r.elapsed-last.elapsed >= time.Second {
		r.marks = append(r.marks, mark{r.ended, r.elapsed})
	}
	r.elapsed += passed
	for len(r.marks) > 1 && r.elapsed-r.marks[1].elapsed >= shortestLook && r.ended-r.marks[1].ended >= enoughEnded {
		r.marks = r.marks[1:]
	}
}

// value returns tasks a second.
func (r *rate) value() float64 {
	if r.elapsed == 0 {
		return 0
	}
	return float64(r.ended-r.marks[0].ended) / (r.elapsed - r.marks[0].elapsed).Seconds()
}
