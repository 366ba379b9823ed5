// Package localdisk tells a node's own disks from network file systems, and makes private folders
// on them that do not outlast their use.
//
// The coordinator calls it, to place JetStream's store. A folder is locked while its maker lives,
// so any later process can tell which were left by a crash. All of it is safe for concurrent use.
package localdisk
