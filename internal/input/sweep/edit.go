package sweep

import "strings"

// edit takes a part of a path, as in GNU parallel.
type edit uint8

const (
	whole edit = iota
	baseStem
	folder
	base
	stem
	// GNU parallel has the rest with --plus.
	stem2
	stem3
	baseStem2
	baseStem3
	beforeBase
	extension1
	extension2
	extension3
)

var editSuffixes = [...]string{
	baseStem: "/.", folder: "//", base: "/", stem: ".",
	stem2: "..", stem3: "...", baseStem2: "/..", baseStem3: "/...", beforeBase: "+/", extension1: "+.", extension2: "+..", extension3: "+...",
}

// cutEdit splits the inside of a placeholder at the longest ending that it has.
func cutEdit(inside string) (name string, found edit) {
	for e, suffix := range editSuffixes {
		if strings.HasSuffix(inside, suffix) && len(suffix) > len(editSuffixes[found]) {
			found = edit(e)
		}
	}
	return strings.TrimSuffix(inside, editSuffixes[found]), found
}

func (e edit) apply(path string) string {
	slash := 0
	if e != whole {
		slash = strings.LastIndexByte(path, '/')
	}
	switch e {
	case folder:
		return dirname(path)
	case base:
		return path[slash+1:]
	case beforeBase:
		return path[:max(slash, 0)]
	case stem:
		return cutExtensions(path, 1)
	case stem2, stem3:
		return cutExtensions(path, 2+int(e-stem2))
	case baseStem:
		return cutExtensions(path[slash+1:], 1)
	case baseStem2, baseStem3:
		return cutExtensions(path[slash+1:], 2+int(e-baseStem2))
	case extension1, extension2, extension3:
		return strings.TrimPrefix(path[len(cutExtensions(path, 1+int(e-extension1))):], ".")
	}
	return path
}

// cutExtensions removes n extensions from a path, or none if it has fewer.
func cutExtensions(path string, n int) string {
	short := path
	for range n {
		dot := strings.LastIndexByte(short, '.')
		if dot <= strings.LastIndexByte(short, '/') {
			return path
		}
		short = short[:dot]
	}
	return short
}

// dirname is the program of that name; unlike path.Dir, it cleans nothing up.
func dirname(path string) string {
	trimmed := strings.TrimRight(path, "/")
	parent := strings.TrimRight(trimmed[:strings.LastIndexByte(trimmed, '/')+1], "/")
	switch {
	case parent != "":
		return parent
	case strings.HasPrefix(path, "/"):
		return "/"
	}
	return "."
}
