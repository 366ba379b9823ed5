package coordinator

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salvo/internal/input/sweep"
	"salvo/internal/store/jobdir"
)

// DefaultDir returns the job directory of an input when the user names none. A
// stream cannot be told from another, so its directory has the job's id.
func DefaultDir(input sweep.Input, config Config) string {
	id := strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(`/\[]`, r) {
			return '_'
		}
		return r
	}, config.JobID)
	switch stream := !input.Repeatable(""); {
	case input.Sweep != nil && stream:
		return input.Sweep.Name() + "-" + id + jobdir.Suffix
	case input.Sweep != nil:
		return sweepDir(*input.Sweep, config)
	case stream:
		return "job-" + id + jobdir.Suffix
	}
	return input.File + jobdir.Suffix
}

// sweepDir names a sweep after its arguments and, if it has any, its variant. Sweeps of
// one name that start side by side, as in a job array, so never meet.
func sweepDir(spec sweep.Spec, config Config) string {
	named := spec.Variables(config.Defaults, lasts)
	now := variantOf(config.environment(), named)
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(now)) {
		fmt.Fprintln(hash, name, now[name].Portable)
	}
	plain, own := spec.Name()+jobdir.Suffix, fmt.Sprintf("%s-%.4x%s", spec.Name(), hash.Sum(nil), jobdir.Suffix)
	if exists(own) {
		return own
	}
	// In format 1 every variant had the plain name.
	dir, err := jobdir.Open(plain)
	if err != nil || !dir.Started() {
		if len(now) == 0 {
			return plain
		}
		return own
	}
	settings, err := dir.Settings()
	past, pastErr := config.pastEnvironment(dir, settings)
	if past.Variables == nil {
		past.Variables = config.environment().Variables
	}
	if err != nil || pastErr != nil || len(differing(variantOf(past, named), now)) == 0 {
		return plain // the start tells of any damage
	}
	return own
}

// variantOf returns what makes another job of a sweep with the same arguments: --env,
// --shell, --resident, and the variables that its template names.
func variantOf(e jobdir.Environment, named []string) map[string]jobdir.Digest {
	variant := map[string]jobdir.Digest{}
	maps.Copy(variant, e.Options)
	delete(variant, "--setup")
	delete(variant, "--pipefail")
	for _, name := range named {
		if digest, set := e.Variables[name]; set {
			variant[name] = digest
		}
	}
	return variant
}
