// Package keeper stands between a worker and whatever launched it. If the
// worker dies, the keeper ends the tasks that it left and starts another.
//
// `salvo worker` calls Keep, which runs the same program again as the worker. Keep
// takes over all the children of its process, so a process calls it only once.
package keeper
