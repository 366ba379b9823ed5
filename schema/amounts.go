package schema

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Amount is how much of one named resource a task needs, or a job or a worker has.
type Amount struct {
	Name string // without a comma or an equals sign
	N    int64
	Size bool // N is a number of bytes
}

// Amounts holds one Amount for each of some names. It is text, such as "db=2,scratch=512B" in the
// order of the names, so that a record which has it can be compared and can key a map.
type Amounts string

// All yields the amounts in the order of their names.
func (a Amounts) All() iter.Seq[Amount] {
	return func(yield func(Amount) bool) {
		for rest := string(a); rest != ""; {
			var item string
			item, rest, _ = strings.Cut(rest, ",")
			name, value, _ := strings.Cut(item, "=")
			value, size := strings.CutSuffix(value, "B")
			n, _ := strconv.ParseInt(value, 10, 64) // only AmountsOf writes it
			if !yield(Amount{Name: name, N: n, Size: size}) {
				return
			}
		}
	}
}

// AmountsOf returns amounts whose names differ as Amounts. It sorts the list.
func AmountsOf(list ...Amount) Amounts {
	slices.SortFunc(list, func(a, b Amount) int { return cmp.Compare(a.Name, b.Name) })
	text := make([]byte, 0, 64)
	for i, amount := range list {
		if i > 0 {
			text = append(text, ',')
		}
		if text = strconv.AppendInt(append(append(text, amount.Name...), '='), amount.N, 10); amount.Size {
			text = append(text, 'B')
		}
	}
	return Amounts(text)
}

// Find returns the amount of one name, which is 0 if it is not found.
func (a Amounts) Find(name string) (amount Amount, found bool) {
	for amount := range a.All() {
		if amount.Name == name {
			return amount, true
		}
	}
	return Amount{Name: name}, false
}

// Of returns how much there is of one name.
func (a Amounts) Of(name string) int64 {
	amount, _ := a.Find(name)
	return amount.N
}

// Within reports whether room has at least each of the amounts.
func (a Amounts) Within(room Amounts) bool {
	for amount := range a.All() {
		if amount.N > room.Of(amount.Name) {
			return false
		}
	}
	return true
}

// Merge returns, for each name that a or b has, what combine makes of the two amounts.
func (a Amounts) Merge(b Amounts, combine func(x, y int64) int64) Amounts {
	if a == "" && b == "" {
		return ""
	}
	list := make([]Amount, 0, 8)
	for x := range a.All() {
		x.N = combine(x.N, b.Of(x.Name))
		list = append(list, x)
	}
	for y := range b.All() {
		if _, found := a.Find(y.Name); !found {
			y.N = combine(0, y.N)
			list = append(list, y)
		}
	}
	return AmountsOf(list...)
}

// Plus returns the sum of a and b.
func (a Amounts) Plus(b Amounts) Amounts {
	if b == "" {
		return a
	}
	return a.Merge(b, func(x, y int64) int64 { return x + y })
}

// Minus returns what is left of a without b, but never less than nothing.
func (a Amounts) Minus(b Amounts) Amounts {
	if b == "" {
		return a
	}
	return a.Merge(b, func(x, y int64) int64 { return max(x-y, 0) })
}

// Select returns the amounts that keep accepts.
func (a Amounts) Select(keep func(Amount) bool) Amounts {
	list := make([]Amount, 0, 8)
	for amount := range a.All() {
		if keep(amount) {
			list = append(list, amount)
		}
	}
	return AmountsOf(list...)
}

// With returns a with the amounts of b, which replace those of the same name.
func (a Amounts) With(b Amounts) Amounts {
	return b.Plus(a.Select(func(amount Amount) bool {
		_, replaced := b.Find(amount.Name)
		return !replaced
	}))
}

// MarshalJSON writes an object with a number for each name.
func (a Amounts) MarshalJSON() ([]byte, error) {
	object := map[string]int64{}
	for amount := range a.All() {
		object[amount.Name] = amount.N
	}
	return json.Marshal(object)
}

// UnmarshalJSON reads what MarshalJSON writes, which does not tell sizes from counts.
func (a *Amounts) UnmarshalJSON(data []byte) error {
	var object map[string]int64
	err := json.Unmarshal(data, &object)
	var list []Amount
	for name, n := range object {
		list = append(list, Amount{Name: name, N: n})
	}
	*a = AmountsOf(list...)
	return err
}
