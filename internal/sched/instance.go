package sched

import "unsafe"

// Instance is a callback's handle on its frame. Frames are reused and handles never are, so one that outlives its callback is
// always caught. Each handle thus becomes garbage, so it is small and has no pointer: it finds its frame by its offset from the
// start of its slab.
type Instance struct {
	_      noCopy
	offset uint16
	at     uint16 // the low bits of its own address, which expose most copies before their offset is followed
}

// slab is the header of an allocation whose remainder is handles of one frame.
type slab struct {
	frame *Frame
	self  uintptr // its own address, which the memory before a copied handle is unlikely to contain
	live  uint16  // the offset of the running callback's handle, or 0
}

type slabOf[Handles any] struct {
	slab
	handles Handles
}

// instances is a frame's supply of handles.
type instances struct {
	slab    *slab
	handles []Instance
	used    int
}

// Instance returns the handle for the callback that is about to run, and passes the Code of its function to Show. Call it once
// for each callback.
func (f *Frame) Instance(code uintptr) *Instance {
	f.Show(code)
	x := &f.instances
	if x.used == len(x.handles) {
		x.renew(f)
	}
	i := &x.handles[x.used]
	x.used++
	i.offset = uint16(uintptr(unsafe.Pointer(i)) - x.slab.self)
	i.at, x.slab.live = i.address(), i.offset
	return i
}

// renew allocates the next slab. They start small, since many frames run few callbacks. Each size fills a size class.
func (x *instances) renew(f *Frame) {
	if x.slab != nil {
		x.slab.frame = nil
	}
	switch len(x.handles) {
	case 0:
		s := new(slabOf[[10]Instance])
		x.slab, x.handles = &s.slab, s.handles[:]
	case 10:
		s := new(slabOf[[58]Instance])
		x.slab, x.handles = &s.slab, s.handles[:]
	default:
		s := new(slabOf[[1008]Instance])
		x.slab, x.handles = &s.slab, s.handles[:]
	}
	x.slab.frame, x.slab.self, x.used = f, uintptr(unsafe.Pointer(x.slab)), 0
}

func (f *Frame) dropInstance() {
	if s := f.instances.slab; s != nil {
		s.live = 0
	}
}

func (i *Instance) address() uint16 { return uint16(uintptr(unsafe.Pointer(i))) }

// Frame returns the callback's frame. It panics, in the name of call, if the callback has returned.
func (i *Instance) Frame(call string) *Frame {
	if i != nil && i.offset != 0 && i.at == i.address() {
		start := unsafe.Add(unsafe.Pointer(i), -int(i.offset))
		if s := (*slab)(start); s.self == uintptr(start) && s.live == i.offset {
			return s.frame
		}
	}
	panic(call + ": the Instance does not belong to a running callback")
}

// noCopy makes go vet report a copy.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}
