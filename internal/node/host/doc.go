// Package host finds out what this node has, and how much of it this process may
// use, from /proc, /sys, /dev and the environment.
//
// A worker calls Inspect as it joins, and so does salvo nodes. It keeps no state,
// and any goroutine may call it.
package host
