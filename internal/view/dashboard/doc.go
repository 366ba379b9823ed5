// Package dashboard shows a job in a browser: live through a Server, or as a
// report in one file. Both are the page in assets, with another source of data.
//
// The web and report commands call it. net/http runs each request on a goroutine
// of its own. They share the job's reader and the replayer, which lock themselves.
package dashboard
