package slots

import "time"

// pace estimates how fast tasks end. It forgets over about one task's length,
// so it rides out the gaps between long tasks, yet falls to nothing soon after
// short ones give way to long.
type pace struct {
	mean  time.Duration
	ended float64 // within about the last span
	at    time.Time
}

func (p *pace) span() time.Duration { return min(max(p.mean, horizon), 20*horizon) }

func (p *pace) note(elapsed time.Duration, now time.Time) {
	p.ended, p.at = p.recent(now)+1, now
	p.mean += (elapsed - p.mean) / 8
}

func (p *pace) recent(now time.Time) float64 {
	return p.ended * max(0, 1-float64(now.Sub(p.at))/float64(p.span()))
}

// endsIn returns how many tasks are likely to end in the time ahead.
func (p *pace) endsIn(ahead time.Duration, now time.Time) float64 {
	return p.recent(now) * float64(ahead) / float64(p.span())
}
