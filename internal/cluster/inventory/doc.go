// Package inventory lists nodes with what each gives to tasks: the workers of a
// job, or the nodes of an allocation, which it asks through the scheduler.
//
// The nodes command calls it. It keeps no state between calls.
package inventory
