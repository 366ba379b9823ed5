package spawn

import "strings"

// Environ is an environment, converted once to the form that exec takes.
// It is immutable.
type Environ struct {
	index   map[string]int
	values  []string
	entries []*byte
}

// NewEnviron prepares a list of KEY=value entries, of which a later one wins.
func NewEnviron(list []string) *Environ {
	e := &Environ{index: make(map[string]int, len(list))}
	for _, entry := range list {
		key, value, ok := strings.Cut(entry, "=")
		if !ok {
			continue
		}
		text := append([]byte(entry), 0)
		if i, repeated := e.index[key]; repeated {
			e.values[i], e.entries[i] = value, &text[0]
			continue
		}
		e.index[key] = len(e.entries)
		e.values = append(e.values, value)
		e.entries = append(e.entries, &text[0])
	}
	return e
}

// Lookup returns the value of a variable once overrides are applied.
func (e *Environ) Lookup(key string, overrides []string) (string, bool) {
	for i := len(overrides) - 1; i >= 0; i-- {
		if entry := overrides[i]; len(entry) > len(key) && entry[len(key)] == '=' && entry[:len(key)] == key {
			return entry[len(key)+1:], true
		}
	}
	if i, ok := e.index[key]; ok {
		return e.values[i], true
	}
	return "", false
}
