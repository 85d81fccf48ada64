// Package peer is the API that games use: listen, dial, send, broadcast, and poll for events.
//
// # Goroutines
//
// Poll and Wait on one Endpoint must be called by one goroutine at a time. Everything
// else may be called from any goroutine, and from inside a Router's listeners. The
// library runs one goroutine for each loop, and none for a connection but two for a TCP
// stream. Config.Login is the only code of the game's that it calls on a goroutine of its own.
//
// # Slices
//
// A send copies the message, so the caller may reuse it at once. The events that Poll
// and Wait return, and each event's Data, belong to the Endpoint and are valid until
// its next Poll or Wait.
package peer
