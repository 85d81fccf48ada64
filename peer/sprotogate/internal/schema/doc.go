// Package schema holds the Go types of the gate's world.sproto.
package schema

//go:generate go run github.com/rakwire/rakwire/cmd/rakwire sproto gen -o world.go ../../world.sproto
