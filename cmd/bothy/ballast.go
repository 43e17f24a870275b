package main

import (
	"runtime"
	"runtime/debug"
)

// heapHeadroom is how much garbage may gather between two collections, beyond what GOGC allows. The live
// heap of a node is so small that it would otherwise be collected every few hundred posts, at a quarter
// of their cost. A higher GOGC would do the same, but would also multiply a large heap.
const heapHeadroom = 16 << 20

// roomyHeap gives back what the start has used, and grants the headroom until the returned function is called.
func roomyHeap() (release func()) {
	ballast := make([]byte, heapHeadroom) // It is never touched, so it is never resident.
	debug.FreeOSMemory()
	return func() { runtime.KeepAlive(ballast) }
}
