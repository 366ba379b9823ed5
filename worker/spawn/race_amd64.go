//go:build race

package spawn

// Assembly calls a Go function through a wrapper that the compiler makes. With
// the race detector, that wrapper calls into the runtime whatever runChild is
// marked with, and so crashes the child. Where callDirectly is defined, clone
// therefore calls childEntry as Go code would, with the argument in a register.
const callDirectly = 1

var childEntry = runChild
