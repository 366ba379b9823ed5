package units

import (
	"fmt"
	"strconv"
	"strings"
)

// Share is a count, or a percentage of a total that is known only later. The
// zero Share stands for "not given".
type Share struct {
	N       int
	Percent bool
}

// ParseShare reads a positive whole number, such as 8 or 50%.
func ParseShare(text string) (Share, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || n == 0 {
		return Share{}, fmt.Errorf("%.40q is not a count or a percentage above 0, such as 8 or 50%%", text)
	}
	return Share{N: int(n), Percent: percent}, nil
}

// Of returns the share of total, rounded down, and at least 1.
func (s Share) Of(total int) int {
	if s.Percent {
		return max(total*s.N/100, 1)
	}
	return max(s.N, 1)
}

// String writes s as ParseShare reads it, and the zero Share as "".
func (s Share) String() string {
	switch {
	case s.N == 0:
		return ""
	case s.Percent:
		return strconv.Itoa(s.N) + "%"
	}
	return strconv.Itoa(s.N)
}
