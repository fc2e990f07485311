package dispatch

import "context"

// Instance is a callback's handle on its frame. Frames are reused and handles never
// are, so one that outlives its callback is always caught.
type Instance struct{ frame *Frame }

// Handles are cut from slabs, which grow with use to this many.
const maxSlab = 1000

// Instance returns the handle for the running callback. Call it once.
func (f *Frame) Instance() *Instance {
	w := f.worker
	if w.handlesUsed == len(w.handles) {
		w.handles, w.handlesUsed = make([]Instance, min(4*w.handlesUsed+4, maxSlab)), 0
	}
	i := &w.handles[w.handlesUsed]
	w.handlesUsed++
	i.frame, f.instance = f, i
	return i
}

// Frame returns the callback's frame. It panics, in the name of call, if the
// callback has returned.
func (i *Instance) Frame(call string) *Frame {
	if i == nil || i.frame == nil {
		panic(call + ": the Instance does not belong to a running callback")
	}
	return i.frame
}

// MayRunLong reports whether another callback could start beside this one. As in
// Win32, only the first call checks.
func (f *Frame) MayRunLong() bool {
	repeated := f.long
	f.long, f.eventful = true, true
	for p := f.pool(); p != nil && !repeated; p = p.parent {
		if p.state.load().full() {
			return false
		}
	}
	return true
}

// Disassociate stops the callback from counting for waits on its object.
func (f *Frame) Disassociate() {
	if o, ok := f.job.(*Object); ok && !f.detached {
		f.detached, f.eventful = true, true
		if f.family != nil {
			f.family.detached.Store(true)
		}
		o.detach()
	}
}

// OnReturn defers fn to the end of the callback.
func (f *Frame) OnReturn(fn func()) {
	f.actions, f.eventful = append(f.actions, fn), true
}

// Context returns the context of the callback's group member, or else of its pool.
func (f *Frame) Context() context.Context {
	p, m := f.pool(), f.member()
	if m == nil && p.parent == nil {
		return p.Context()
	}
	life := &p.life
	if m != nil {
		life = &m.life
	}
	// The tie lasts only as long as the callback, so that it keeps nothing alive.
	if f.tie.Load() == nil {
		if tie := p.tie(life); !f.tie.CompareAndSwap(nil, tie) {
			p.Detach(tie)
		}
	}
	return life.get().ctx
}

// dropInstance follows the end of a callback that had one.
func (f *Frame) dropInstance() {
	f.instance.frame, f.instance = nil, nil
	if f.tie.Load() != nil {
		f.untie()
	}
}

func (f *Frame) untie() { f.pool().Detach(f.tie.Swap(nil)) }

// member returns the group member that the callback belongs to or was spawned by.
func (f *Frame) member() *member {
	switch fin := f.finisher.(type) {
	case *Object:
		return fin.member
	case *Once:
		if x := fin.extra.Load(); x != nil {
			return x.member
		}
	}
	return nil
}
