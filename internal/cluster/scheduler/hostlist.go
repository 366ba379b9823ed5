package scheduler

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The most that a node list may hold.
const (
	maxNodes      = 1 << 16
	maxNameLength = 255
)

var (
	errTooManyNodes = fmt.Errorf("more than %d nodes", maxNodes)

	// hostName excludes whatever a launcher could take for an option or a list.
	hostName = regexp.MustCompile(`^\w[\w.-]*$`)
)

func checkName(name string) error {
	if len(name) > maxNameLength || !hostName.MatchString(name) {
		return fmt.Errorf("%s is not a host name", excerpt(name))
	}
	return nil
}

// expandHosts returns the names in a list such as "a[08-10],r[1-2]n[1,3],b7", in order.
func expandHosts(list string) ([]string, error) {
	var hosts []string
	for _, pattern := range splitOutside(list, ',', '[', ']') {
		more, err := expandPattern(pattern, maxNodes-len(hosts))
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, more...)
	}
	return hosts, nil
}

// splitOutside splits text at each sep that is not between open and shut.
func splitOutside(text string, sep, open, shut byte) []string {
	var parts []string
	start, inside := 0, false
	for i := range len(text) {
		switch {
		case text[i] == open:
			inside = true
		case text[i] == shut:
			inside = false
		case text[i] == sep && !inside:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// expandPattern returns at most room names; the last bracket varies fastest.
func expandPattern(pattern string, room int) ([]string, error) {
	hosts := []string{""}
	for more := true; more; {
		var literal string
		literal, pattern, more = strings.Cut(pattern, "[")
		numbers := []string{""}
		if more {
			ranges, rest, closed := strings.Cut(pattern, "]")
			if !closed {
				return nil, errors.New("a [ is never closed")
			}
			var err error
			if numbers, err = expandRanges(ranges); err != nil {
				return nil, err
			}
			pattern = rest
		}
		if len(hosts)*len(numbers) > room {
			return nil, errTooManyNodes
		}
		longer := make([]string, 0, len(hosts)*len(numbers))
		for _, host := range hosts {
			for _, number := range numbers {
				name := host + literal + number
				if err := checkName(name); err != nil {
					return nil, err
				}
				longer = append(longer, name)
			}
		}
		hosts = longer
	}
	return hosts, nil
}

// expandRanges returns the numbers in "1,08-10". A range is padded to the width of its start.
func expandRanges(ranges string) ([]string, error) {
	var numbers []string
	for part := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.ParseUint(first, 10, 63)
		high, highErr := strconv.ParseUint(last, 10, 63)
		if lowErr != nil || highErr != nil || high < low || len(first) > maxNameLength {
			return nil, fmt.Errorf("%s is not a number or a rising range", excerpt(part))
		}
		if high-low >= uint64(maxNodes-len(numbers)) {
			return nil, errTooManyNodes
		}
		for n := low; n <= high; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(first), n))
		}
	}
	return numbers, nil
}

var repeatedCount = regexp.MustCompile(`^(\d+)(?:\(x(\d+)\))?$`)

// expandCounts returns the numbers in a list such as "4(x2),1".
func expandCounts(list string) ([]int, error) {
	var counts []int
	for part := range strings.SplitSeq(list, ",") {
		count, times := 0, 1
		if m := repeatedCount.FindStringSubmatch(part); m != nil {
			count = wholeNumber(m[1])
			if m[2] != "" {
				times = wholeNumber(m[2])
			}
		}
		if count == 0 || times == 0 {
			return nil, fmt.Errorf("%s is not a count", excerpt(part))
		}
		if len(counts)+times > maxNodes {
			return nil, errTooManyNodes
		}
		for range times {
			counts = append(counts, count)
		}
	}
	return counts, nil
}
