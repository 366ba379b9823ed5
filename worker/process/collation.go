package process

import (
	"context"
	"strconv"
	"strings"

	"salvo/worker/direct"
	"salvo/worker/spawn"
)

// collation is how bash sorts and matches names in the job's locale.
type collation struct {
	weights     *spawn.Collation // nil if globs must go to bash
	asciiRanges bool             // [a-f] holds just the letters between those two in ASCII
}

// byteOrder is the order of the C locale.
var byteOrder = func() (weights spawn.Collation) {
	for b := range weights {
		weights[b] = uint16(b)
	}
	return weights
}()

// showCollation prints whether ranges follow ASCII, and then the weight of each printable
// character in the first pass of a comparison: 0 if that skips it, and otherwise its rank.
// The digits after the characters decide only between two of one weight, such as a and A.
// Before version 4.1, [[ does not use the locale.
const showCollation = `((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 401)) || exit 1
shopt -q globasciiranges 2> /dev/null; echo $?
all=() kept=()
for ((i = 32; i < 127; i++)); do
	printf -v c '\\0%o' $i; printf -v c %b "$c"; all+=("$c")
	[[ ${c}0 < 1 && 1 < ${c}2 ]] || kept+=("$c")
done
for c in "${all[@]}"; do
	rank=0
	[[ ${c}0 < 1 && 1 < ${c}2 ]] || for d in "${kept[@]}"; do [[ ${d}0 < ${c}1 ]] && ((++rank)); done
	echo $rank
done`

// collationFor returns the order of a line's globs, or nil if bash must expand them.
func (a *attempt) collationFor(ctx context.Context, globs direct.Globbing) *spawn.Collation {
	if !globs.Locale {
		return &byteOrder
	}
	found := a.runner.bash.collation.get(ctx, a, a.runner.probeCollation)
	if found == nil || globs.LetterRanges && !found.asciiRanges {
		return nil
	}
	return found.weights
}

// probeCollation returns nil if bash could not run to its end.
func (r *Runner) probeCollation(ctx context.Context) *collation {
	got, ok := r.ask(ctx, showCollation)
	if !ok {
		return nil
	}
	numbers := strings.Fields(got.stdout)
	if !got.clean || len(numbers) != 1+'~'-' '+1 {
		return &collation{}
	}
	var weights spawn.Collation
	for b := 1; b < len(weights); b++ {
		weights[b] = spawn.UnknownWeight
	}
	for i, number := range numbers[1:] {
		if rank, err := strconv.ParseUint(number, 10, 8); err == nil {
			weights[' '+i] = uint16(rank)
		}
	}
	return &collation{&weights, numbers[0] == "0"}
}
