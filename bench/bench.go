// Package bench is the benchmarks behind "rakwire bench". Their command line and
// their JSON are what they promise, so this is all that Go sees of them.
package bench

import "github.com/rakwire/rakwire/bench/internal/command"

// Command returns the subcommands, as a grammar for kong.DynamicCommand. Some start the
// running program again, as "PROGRAM bench ..." or "PROGRAM serve".
func Command() any { return &command.Bench{} }
