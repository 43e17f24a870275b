package main

import (
	"runtime"
	"runtime/debug"
)

// ballastBytes is added to the live heap to make garbage collections rarer. A node's own heap is so small that
// it would be collected every few hundred posts, which is a quarter of their cost. A higher GOGC would help
// too, but would also multiply a large heap.
const ballastBytes = 16 << 20

// addBallast returns the memory used during start-up to the OS, and holds the ballast until release is called.
func addBallast() (release func()) {
	ballast := make([]byte, ballastBytes) // It is never touched, so it is never resident.
	debug.FreeOSMemory()
	return func() { runtime.KeepAlive(ballast) }
}
