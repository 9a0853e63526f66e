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

// join adds r, unless it is nil, to the receipts that wait for some work.
func (r *receipt) join(waiting []*receipt) []*receipt {
	if r == nil {
		return waiting
	}
	r.parts.Add(1)
	return append(waiting, r)
}

func releaseAll(receipts []*receipt) {
	for _, r := range receipts {
		r.release()
	}
}
