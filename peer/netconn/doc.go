// Package netconn offers either wire as a net.Listener and a net.Conn, for code
// written against those, go-raknet or kcp-go.
//
// Each Write is one reliable, ordered message. Read treats the incoming messages as a
// stream, and ReadMessage returns them one at a time. Timestamps are never shifted. On
// the RakNet wire a message's first byte must be 27 or more.
//
// A connection that is not read holds its sender back, and no other connection.
package netconn
