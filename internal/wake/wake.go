// Package wake tells a goroutine that there is something new to look at, through a
// channel with room for one value. Any package may call it, from any goroutine.
package wake

// Up wakes the goroutine that receives from c, and never waits. Calls that come
// before it has looked count as one.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
