package sweep

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

var arrayItem = regexp.MustCompile(`^(\d{1,18})(?:-(\d{1,18})(?::(\d{1,18}))?)?$`)

// span is a run of numbers, padded with zeros to digits.
type span struct {
	first, last, step uint64
	digits            int
}

// arraySource reads a list as job arrays take it: 1-1000, 0-90:10, 1,5,010-020.
func arraySource(text string) (*source, error) {
	var spans []span
	s := &source{width: 1, counted: true}
	for item := range strings.SplitSeq(text, ",") {
		m := arrayItem.FindStringSubmatch(strings.TrimSpace(item))
		switch {
		case m == nil && strings.Contains(item, "%"):
			return nil, fmt.Errorf("--array %.40q: leave out the %%, and limit tasks at once with -j", text)
		case m == nil:
			return nil, fmt.Errorf("--array %.40q: write whole numbers and ranges, such as 1-1000, 0-90:10 or 1,5,7-9", text)
		}
		run := span{first: numberOr(m[1], 0), step: numberOr(m[3], 1)}
		run.last = numberOr(m[2], run.first)
		if m[1][0] == '0' {
			run.digits = len(m[1])
		}
		if run.step == 0 || run.last < run.first {
			return nil, fmt.Errorf("--array %.40q: a range must go upward, in steps of 1 or more", text)
		}
		spans = append(spans, run)
		s.count = min(s.count+(run.last-run.first)/run.step+1, maxTasks+1)
	}
	s.start = func() cursor { return &arrayCursor{spans: spans, at: spans[0].first} }
	return s, nil
}

func numberOr(digits string, otherwise uint64) uint64 {
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return n
	}
	return otherwise
}

type arrayCursor struct {
	spans []span
	at    uint64
	value [1]string
}

func (c *arrayCursor) next() (record, error) {
	if c.at > c.spans[0].last {
		if len(c.spans) == 1 {
			return record{}, io.EOF
		}
		c.spans = c.spans[1:]
		c.at = c.spans[0].first
	}
	c.value[0] = strconv.FormatUint(c.at, 10)
	if missing := c.spans[0].digits - len(c.value[0]); missing > 0 {
		c.value[0] = strings.Repeat("0", missing) + c.value[0]
	}
	c.at += c.spans[0].step
	return record{values: c.value[:]}, nil
}
