package units

import (
	"fmt"
	"strconv"
	"time"
)

// Counted returns a number with its noun, such as "1,200 tasks".
func Counted(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Grouped(n) + " " + noun + "s"
}

// Grouped returns a number with commas between its thousands.
func Grouped(n uint64) string {
	text := strconv.FormatUint(n, 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Milliseconds returns d as the task log records it.
func Milliseconds(d time.Duration) int64 {
	return max(0, int64((d+time.Millisecond/2)/time.Millisecond))
}

// RoughTime returns a measured time to two or three digits, such as "3m07s".
func RoughTime(d time.Duration) string {
	switch s := int64(d.Round(time.Second) / time.Second); {
	case d < 999500*time.Microsecond:
		return strconv.FormatInt(Milliseconds(d), 10) + "ms"
	case d < 9950*time.Millisecond:
		return strconv.FormatFloat(d.Seconds(), 'f', 1, 64) + "s"
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 48*3600:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

// RoughSize returns a measured size to two or three digits, such as "1.4G".
func RoughSize(bytes int64) string {
	value, unit := float64(bytes), 0
	for ; value >= 999.5; unit++ {
		value /= 1024
	}
	if unit > 0 && value < 9.95 {
		return strconv.FormatFloat(value, 'f', 1, 64) + "BKMGTPE"[unit:unit+1]
	}
	return strconv.FormatInt(int64(value+0.5), 10) + "BKMGTPE"[unit:unit+1]
}
