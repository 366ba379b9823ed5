package units

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// maxTime leaves room to add a parsed time to a clock, or to double it.
const maxTime = 36500 * day

var (
	number    = `(?:\d+\.?\d*|\.\d+)`
	seconds   = regexp.MustCompile(`^` + number + `$`)
	timeTerm  = regexp.MustCompile(`^(` + number + `) *([a-zµ]+) *`)
	clock     = regexp.MustCompile(`^()(\d+):([0-5]?\d):([0-5]?\d)$`)
	dayClock  = regexp.MustCompile(`^(\d+)-(\d\d?)(?::([0-5]?\d)(?::([0-5]?\d))?)?$`)
	halfClock = regexp.MustCompile(`^\d+:[0-5]\d$`)

	errTimeSyntax = errors.New("write seconds as 90, or 1.5h, 2h30m, HH:MM:SS or D-HH:MM:SS")
	errTimeRange  = errors.New("it is over 100 years")
)

var timeUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
}

// ParseTime reads 90 (seconds), 1.5h, 2h30m, 2d, HH:MM:SS or D-HH[:MM[:SS]].
// It refuses 10:30, which schedulers disagree about.
func ParseTime(text string) (time.Duration, error) {
	if n, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(n) * time.Second, nil
	}
	d, err := parseTime(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a time: %w", text, err)
	}
	return d, nil
}

// ParseBatchTime is ParseTime for the limit of a batch job. It refuses a bare
// number other than 0, since sbatch and bsub read minutes, and qsub seconds.
func ParseBatchTime(text string) (time.Duration, error) {
	d, err := ParseTime(text)
	if text = strings.TrimSpace(text); d > 0 && seconds.MatchString(text) {
		return 0, fmt.Errorf("%.40q is ambiguous, as Slurm and LSF would read minutes and other schedulers seconds: write %.40[1]sm or %.40[1]ss", text)
	}
	return d, err
}

func parseTime(text string) (time.Duration, error) {
	if !strings.Contains(text, ":") && !strings.Contains(text, "-") {
		if seconds.MatchString(text) {
			text += "s"
		}
		return sumTerms(text)
	}
	if halfClock.MatchString(text) {
		hi, lo, _ := strings.Cut(text, ":")
		return 0, fmt.Errorf("it could mean %[1]sh%[2]sm or %[1]sm%[2]ss; write one of those", hi, lo)
	}
	m := clock.FindStringSubmatch(text)
	if m == nil {
		m = dayClock.FindStringSubmatch(text)
	}
	if m == nil {
		return 0, errTimeSyntax
	}
	return sumTerms("0" + m[1] + "d0" + m[2] + "h0" + m[3] + "m0" + m[4] + "s")
}

// sumTerms adds up one or more numbers, each with its unit.
func sumTerms(text string) (time.Duration, error) {
	var sum time.Duration
	for {
		m := timeTerm.FindStringSubmatch(text)
		if m == nil || timeUnits[m[2]] == 0 {
			return 0, errTimeSyntax
		}
		term, ok := scale(m[1], int64(timeUnits[m[2]]), int64(maxTime-sum))
		if !ok {
			return 0, errTimeRange
		}
		sum += time.Duration(term)
		if text = text[len(m[0]):]; text == "" {
			return sum, nil
		}
	}
}

// FormatTime writes d for people, rounded to about three digits: 250ms, 1.5s,
// 2m30s, 2h30m, 3d4h. ParseTime reads it back. Negative times read 0s.
func FormatTime(d time.Duration) string {
	step := time.Hour
	switch {
	case d < time.Millisecond:
		step = time.Microsecond
	case d < time.Second:
		step = time.Millisecond
	case d < 10*time.Second:
		step = 10 * time.Millisecond
	case d < time.Minute:
		step = 100 * time.Millisecond
	case d < time.Hour:
		step = time.Second
	case d < 2*day:
		step = time.Minute
	}
	return ExactTime(d.Round(step))
}

// ExactTime writes d so that ParseTime gives d again.
func ExactTime(d time.Duration) string {
	if d <= 0 {
		return "0s"
	}
	var text []byte
	take := func(unit time.Duration, letter byte) {
		if d >= unit {
			text = append(strconv.AppendInt(text, int64(d/unit), 10), letter)
			d %= unit
		}
	}
	if d >= 2*day {
		take(day, 'd')
	}
	take(time.Hour, 'h')
	take(time.Minute, 'm')
	if d > 0 {
		text = append(text, strings.Replace(d.String(), "µ", "u", 1)...)
	}
	return string(text)
}

// Earlier returns the earlier of two deadlines, of which a zero one means never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
