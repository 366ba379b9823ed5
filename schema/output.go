package schema

// LargeOutput is the size, in bytes, from which a task's output may be blamed for
// filling a disk of any size.
const LargeOutput = 16 << 20

// Hoards reports whether one task's output takes more than its share of a disk:
// more than the bytes that it leaves free. So several runaway writers together
// still leave room for the other tasks. Small output is not to blame for a disk
// that something else has filled, and a disk with no size tells nothing.
func Hoards(output, free, diskSize int64) bool {
	return diskSize > 0 && output > free && output >= min(LargeOutput, diskSize/4)
}
