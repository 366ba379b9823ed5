// Package jobdir owns the files of a job directory: their names, the format
// version and its migration, the settings, the journal of accepted tasks, the
// record of the last start, and the lock.
//
// Views call Open, read a directory of any format up to the present one, and
// change nothing. Whoever writes (the coordinator, or add, close and submit
// while none runs) takes the Lock first, which also migrates the directory,
// and then writes only through the Lock's Dir: package fence says why.
//
// A Dir does not change once it is shared. It, a Lock and a Journal are safe for
// concurrent use; a journal's Reader belongs to one goroutine.
package jobdir
