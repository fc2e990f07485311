package dispatch

// Attach spawns job as a child that the callback's finisher waits for. A child's own
// attached children join the same family.
func (f *Frame) Attach(job Job) {
	family := f.family
	if child, ok := f.job.(*part); ok && child.attached {
		family = child.batch
	} else if family == nil {
		family = newFamily(f.job, f.finisher)
		family.detached.Store(f.detached)
		f.family, f.eventful = family, true
		if o, ok := f.finisher.(*Once); ok {
			o.more().family.Store(family)
			o.more().attached.notify()
		}
	}
	child := &part{job: job, batch: family}
	child.attached = true
	family.pending.Inc()
	f.Spawn(child)
	family.offer(child)
}

// family is a Batch as its own owner: a child's failure is its parent's.
type family Batch

func newFamily(parent Job, fin finisher) *Batch {
	b := &Batch{parent: parent, finisher: fin}
	b.owner = (*family)(b)
	b.pending.Store(1)
	return b
}

func (b *family) PartFailed(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = err
	}
}

func (b *Batch) parentEnded(out outcome) {
	if out.err != nil {
		b.mu.Lock()
		b.err = out.err
		b.mu.Unlock()
	}
	b.partEnded()
}
