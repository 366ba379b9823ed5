package host

import (
	"os"
	"strconv"
)

// Umask returns this process's umask, and whether the kernel tells it. The system
// call could only learn it by changing it, under the other goroutines.
func Umask() (int, bool) {
	mask, err := strconv.ParseUint(system{os.DirFS("/")}.field("proc/self/status", "Umask"), 8, 9)
	return int(mask), err == nil
}
