package flow

import "sync/atomic"

// receipt runs done once every part of some work has been published.
type receipt struct {
	parts atomic.Int64
	done  func()
}

// newReceipt starts with one part, which the caller releases when it has
// handed out the others.
func newReceipt(done func()) *receipt {
	r := &receipt{done: done}
	r.parts.Store(1)
	return r
}

func (r *receipt) release() {
	if r.parts.Add(-1) == 0 {
		r.done()
	}
}
