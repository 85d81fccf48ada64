// Package world is the game that rakwire serve runs: a boss whose position every client
// gets on every tick, chat, and bots and players that travel as snapshots.
//
// A [World] runs it on a peer.Server, and a [View] follows it on a peer.Client. A gate
// brings in clients of other protocols as [Guest]s. [NewHub] and [NewGateway] spread one world
// over several processes, which a [Bus] joins. docs/world.md in the repository describes the
// rules, and the messages to the bit.
package world
