package calls

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"net/url"
	"os"
	"strings"
)

// inputsMark starts what an interpreter adds to the stderr of a call that has read files: a line of JSON that
// gives the size and the time, in nanoseconds, for each path. Paths are escaped as in a URL. A folder that
// the call has listed has -1, and the CRC-32 of its sorted names with slashes between.
var inputsMark = []byte("#salvo inputs ")

// inputsLine is a writer that keeps the last such line.
type inputsLine struct {
	whole []byte // the line, as far as it has come
	text  []byte // the end of what was written, which the next piece may continue
}

func (l *inputsLine) Write(p []byte) (int, error) {
	l.text = append(l.text, p...)
	if at := bytes.LastIndex(l.text, inputsMark); at >= 0 {
		line, rest, ended := bytes.Cut(l.text[at:], []byte{'\n'})
		if l.whole, l.text = line, rest; !ended {
			l.text = line
			return len(p), nil
		}
	}
	l.text = bytes.Clone(l.text[max(len(l.text)-len(inputsMark), 0):]) // a mark may be cut in two
	return len(p), nil
}

// unchanged reports whether the files are as the call found them. One that is gone may have been temporary.
func (l *inputsLine) unchanged() bool {
	var inputs map[string][2]int64
	if l.whole != nil && json.Unmarshal(l.whole[len(inputsMark):], &inputs) != nil {
		return false
	}
	for escaped, stamp := range inputs {
		path, err := url.PathUnescape(escaped)
		if err != nil {
			return false
		}
		if now, err := stampOf(path); err == nil && now != stamp {
			return false
		}
	}
	return true
}

func stampOf(path string) ([2]int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return [2]int64{}, err
	} else if !info.IsDir() {
		return [2]int64{info.Size(), info.ModTime().UnixNano()}, nil
	}
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return [2]int64{-1, int64(crc32.ChecksumIEEE([]byte(strings.Join(names, "/"))))}, err
}
