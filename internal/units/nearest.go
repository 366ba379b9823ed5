package units

// Nearest returns the name that a mistyped one was probably meant to be, or "".
func Nearest(typed string, names []string) (nearest string) {
	fewest := min(2, (len(typed)+1)/3) + 1
	for _, name := range names {
		if n := Slips(typed, name, fewest); n < fewest {
			nearest, fewest = name, n
		}
	}
	return nearest
}

// Slips returns how many bytes must be added, dropped, changed or swapped to turn a
// into b, or limit if it takes that many or more. The case of a letter does not count.
func Slips(a, b string, limit int) int {
	if limit == 0 || len(a)-len(b) >= limit || len(b)-len(a) >= limit {
		return limit
	}
	for a != "" && b != "" && lower(a[0]) == lower(b[0]) {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a) + len(b)
	}
	rest := min(Slips(a[1:], b[1:], limit-1), Slips(a[1:], b, limit-1), Slips(a, b[1:], limit-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		rest = min(rest, Slips(a[2:], b[2:], limit-1))
	}
	return 1 + rest
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
