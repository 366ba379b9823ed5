package names

import "hash/maphash"

// A filter has about one false answer in a hundred, until its run outgrows maxFilterWords.
const (
	keysPerWord    = 5
	maxFilterWords = 1 << 20
)

var seed = maphash.MakeSeed()

func hashOf(key string) uint64 { return maphash.String(seed, key) }

// filter is a Bloom filter that keeps all the bits of a key in one word, so that a
// question costs one access to memory.
type filter []uint64

func newFilter(keys int) filter { return make(filter, min(keys/keysPerWord+1, maxFilterWords)) }

func (f filter) place(hash uint64) (word *uint64, bits uint64) {
	return &f[hash>>32*uint64(len(f))>>32], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

func (f filter) add(hash uint64) {
	word, bits := f.place(hash)
	*word |= bits
}

func (f filter) mayHold(hash uint64) bool {
	word, bits := f.place(hash)
	return *word&bits == bits
}
