package scheduler

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

const mebibyte = 1 << 20

var clockTime = regexp.MustCompile(`^(?:(\d{1,5})-)?(?:(\d{1,6}):)??(?:(\d{1,7}):)?(\d{1,9})$`)

// parseClock reads a span as schedulers print it: [[[days-]hours:]minutes:]seconds.
func parseClock(text string) (time.Duration, error) {
	m := clockTime.FindStringSubmatch(text)
	if m == nil {
		return 0, fmt.Errorf("the scheduler answered %s", excerpt(text))
	}
	var span time.Duration
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		span += time.Duration(wholeNumber(m[i+1])) * unit
	}
	return span, nil
}

// ParseMemory reads "8gb", "1.5G" or a number of bytes. Anything else is 0: not told.
func ParseMemory(text string) int64 {
	size, err := units.RAMInBytes(text)
	if err != nil {
		return 0
	}
	return max(size, 0)
}

// settings reads the key=value pairs that sep divides.
func settings(text, sep string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(text, sep) {
		if key, value, ok := strings.Cut(pair, "="); ok {
			pairs[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return pairs
}

// unixTime reads a count of seconds since 1970.
func unixTime(text string) (time.Time, bool) {
	seconds, err := strconv.ParseInt(text, 10, 64)
	return time.Unix(seconds, 0), err == nil && seconds > 0
}
