// Package world is the game that rakwire serve runs: a boss whose position every client
// gets on every tick, chat, and bots that travel as snapshots.
//
// A [World] runs it on a peer.Server, and a [View] follows it on a peer.Client.
// docs/command-line.md in the repository describes the messages to the bit.
package world
