// Package broker is a job's NATS side: the embedded server, its credentials, and every
// subject, stream and consumer. No other package names any of them.
//
// The coordinator opens a Broker. Workers and clients Dial a Conn. Both are safe for concurrent
// use, and the functions given to Serve, Puller and OnNudge run on goroutines of nats.go.
//
// Programs that add tasks or read results want package producer.
package broker
