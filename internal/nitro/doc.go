// Package nitro runs job scripts that were written for Nitro. It turns Nitro's
// variables and flags into the salvo commands that do the same.
//
// The nitro command calls it. A Job does not change once it is parsed.
package nitro
