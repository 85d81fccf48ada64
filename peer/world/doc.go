// Package world is the game that rakwire serve runs: a boss whose position every client
// gets on every tick, chat, and bots that travel as snapshots.
//
// docs/command-line.md in the repository describes the messages to the bit.
package world

// Chat has channel 0, where RakNet's chat sample sends it.
const bossChannel = 1
