// Package cluster keeps a hub and its gateways in step over a bus that may lose messages.
// It knows none of the game's rules, and has no goroutine or socket. docs/cluster.md in the
// repository describes the messages.
package cluster
