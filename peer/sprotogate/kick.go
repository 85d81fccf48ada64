package sprotogate

import "github.com/rakwire/rakwire/peer"

// Kick does not wait for the client to read what is queued: the schema has no way to tell it why.
func (o *outlet) Kick(reason string) { o.session.cut(peer.Closed, reason) }
