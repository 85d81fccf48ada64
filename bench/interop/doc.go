// Package interop tests the RakNet wire against C++ RakNet, as the npm package
// raknet-native wraps it. It has only tests. They need Node on x86-64 Linux, and
//
//	npm ci --ignore-scripts
//
// in this folder. Without those they skip, or fail if RAKWIRE_REQUIRE_INTEROP is 1.
// "npm run check" checks the types of driver.js.
package interop
