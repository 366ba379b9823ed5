// Package fence keeps a process that has lost a directory from changing it, wherever that process
// was paused. A check before a write cannot do that, since the pause may come between the two.
//
// Each holder of the directory has a folder of its own in it, which its successor removes. A holder
// replaces and removes files only by renaming them out of and into that folder, so from then on the
// file system itself refuses. It opens a file first and looks for its folder afterwards, and the
// successor replaces such files with copies, so late writes land in files that have no name.
//
// Package jobdir decides who holds a directory. A Fence is safe for concurrent use.
package fence
