// Package memo remembers one result, for work that many goroutines are about to repeat.
package memo

import "sync/atomic"

// Last is a cache of the value that was made last. The zero Last is empty.
type Last[Key comparable, Value any] struct {
	entry atomic.Pointer[entry[Key, Value]]
}

type entry[Key comparable, Value any] struct {
	key   Key
	value Value
}

// Get returns the value for key, from build unless it is the one remembered. Values are shared.
func (l *Last[Key, Value]) Get(key Key, build func() Value) Value {
	e := l.entry.Load()
	if e == nil || e.key != key {
		e = &entry[Key, Value]{key, build()}
		l.entry.Store(e)
	}
	return e.value
}
