package units

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// sizeUnits holds the unit of 1024^i bytes at index i.
const sizeUnits = "BKMGTP"

// maxSize leaves room to add many sizes up.
const maxSize = 1 << 53

// ParseSize reads a number of bytes, such as 512M, 4gb or 1.5GiB. Units are
// binary, in any letter case, and only 0 may lack one.
func ParseSize(text string) (int64, error) {
	trimmed := strings.TrimSpace(text)
	unit := strings.TrimLeft(trimmed, "0123456789.")
	digits := trimmed[:len(trimmed)-len(unit)]
	unit = strings.ToUpper(strings.TrimSpace(unit))
	valid := strings.Count(digits, ".") <= 1 && strings.Trim(digits, ".") != ""
	if valid && unit == "" {
		if strings.Trim(digits, "0.") == "" {
			return 0, nil
		}
		return 0, fmt.Errorf("%.40q needs a unit, such as %.20[2]sM or %.20[2]sG", text, digits)
	}
	power := -1
	if valid && (len(unit) == 1 || unit[0] != 'B' && (unit[1:] == "B" || unit[1:] == "IB")) {
		power = strings.IndexByte(sizeUnits, unit[0])
	}
	if power < 0 {
		return 0, fmt.Errorf("%.40q is not a size: write a number and a unit, such as 512M or 1.5G", text)
	}
	size, ok := scale(digits, 1<<(10*power), maxSize)
	if !ok {
		return 0, fmt.Errorf("%.40q is not a size: it is over 8P", text)
	}
	return size, nil
}

// scale multiplies a decimal number by unit and reports whether the product is
// within limit. It rounds up, so that a tiny limit never becomes 0, no limit.
func scale(decimal string, unit, limit int64) (int64, bool) {
	whole, fraction, _ := strings.Cut(decimal, ".")
	var n, part, over uint64
	if whole != "" {
		var err error
		if n, err = strconv.ParseUint(whole, 10, 63); err != nil {
			return 0, false
		}
	}
	for i := len(fraction) - 1; i >= 0; i-- {
		part = (part + uint64(fraction[i]-'0')*uint64(unit) + 9) / 10
	}
	if over, n = bits.Mul64(n, uint64(unit)); over != 0 || n > uint64(limit) || n+part > uint64(limit) {
		return 0, false
	}
	return int64(n + part), true
}

// FormatSize writes size for people: 512B, 1.5G, 300M. ParseSize reads it back.
// It rounds up, so the result is enough wherever size was.
func FormatSize(size int64) string {
	value, power := float64(max(size, 0)), 0
	for value > 1023 && power < len(sizeUnits)-1 {
		value /= 1024
		power++
	}
	steps := 1.0
	if value < 100 {
		steps = 10
	}
	// ParseSize rounds up to a byte, and 1.1G must still read 1.1G afterwards.
	slack := 0.99 / float64(int64(1)<<(10*power))
	rounded := math.Abs(math.Ceil((value - min(slack, 0.01)) * steps))
	return strconv.FormatFloat(rounded/steps, 'f', -1, 64) + sizeUnits[power:power+1]
}

// ExactSize writes size so that ParseSize gives size again.
func ExactSize(size int64) string {
	short := FormatSize(size)
	if back, err := ParseSize(short); err == nil && back == size {
		return short
	}
	power := min(bits.TrailingZeros64(uint64(size))/10, len(sizeUnits)-1)
	return strconv.FormatInt(size>>(10*power), 10) + sizeUnits[power:power+1]
}

// Amount writes a count, or else a number of bytes as ExactSize does.
func Amount(n int64, isSize bool) string {
	if isSize {
		return ExactSize(n)
	}
	return strconv.FormatInt(n, 10)
}
