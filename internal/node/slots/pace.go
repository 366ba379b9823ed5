package slots

import "time"

// burstSpan covers the way to a distant or busy broker and back.
const burstSpan = 60 * time.Millisecond

// pace estimates how fast tasks end. It forgets over about one task's length,
// so it rides out the gaps between long tasks, yet falls to nothing soon after
// short ones give way to long.
type pace struct {
	mean  time.Duration
	ended float64 // within about the last span
	burst float64 // within about the last burstSpan
	at    time.Time
}

func (p *pace) span() time.Duration { return min(max(p.mean, horizon), 20*horizon) }

func (p *pace) note(elapsed time.Duration, now time.Time) {
	p.ended, p.burst, p.at = p.fade(p.ended, p.span(), now)+1, p.fade(p.burst, burstSpan, now)+1, now
	p.mean += (elapsed - p.mean) / 8
}

func (p *pace) fade(count float64, span time.Duration, now time.Time) float64 {
	return count * max(0, 1-float64(now.Sub(p.at))/float64(span))
}

// endsIn returns how many tasks are likely to end in the time ahead. Tasks that
// started together end together, so a few ends in a row promise as many more.
func (p *pace) endsIn(ahead time.Duration, now time.Time) float64 {
	steady := p.fade(p.ended, p.span(), now) * float64(ahead) / float64(p.span())
	return max(steady, p.fade(p.burst, burstSpan, now)-2)
}
