package world

import "github.com/rakwire/rakwire/peer"

// No UTF-8 text starts with a byte from 134 to 191, so these are never taken for chat.
const (
	snapshotID   = 134
	ackID        = 135
	moveID       = 136
	correctionID = 137
)

const (
	chatChannel     = 0 // where RakNet's chat sample sends it
	bossChannel     = 1
	positionChannel = 2
)

var (
	chatOptions = peer.Options{Channel: chatChannel}
	// Snapshots and their acks heal themselves, so a resend would only be stale.
	snapshotOptions = peer.Options{Mode: peer.Unreliable}
	// Of moves and of corrections only the latest matters, but that one must arrive.
	positionOptions = peer.Options{Priority: peer.High, Channel: positionChannel, Key: 1}
)
