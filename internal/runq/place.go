package runq

import "github.com/threadpool/threadpool/internal/list"

// Source is whatever has a backlog of its own. Its methods are called under the lock.
type Source[J any] interface {
	// Ready reports whether Claim would find a callback.
	Ready() bool
	// Claim takes the next callback, if there is one.
	Claim(*Claim[J]) bool
	// Discard cancels the backlog, or the part that may be, and adds it to d.
	Discard(d *Discarded[J])
}

// Place is a source's one position in a queue. It moves to the back each time it is served, so the
// sources of one priority take turns.
//
// The protocol: under the lock, the queue asks the source whether it is Ready, and the place is in the
// list exactly if the last answer was yes. The queue asks after each claim, and in Update. So:
//
//   - A source that last said no must Update when it gains a callback. One that said yes may add to
//     its backlog without the lock, if it does so atomically with changing its answer.
//   - Whoever empties a backlog must Update before giving up the pool's permit, or at once without
//     one. Until then the place is stale, and costs a worker one claim that finds nothing.
type Place[J any] struct {
	home home[J]
	node list.Node[item[J]]
}

// Init binds the place to a queue.
func (p *Place[J]) Init(q *Queue[J], source Source[J]) {
	p.home = home[J]{queue: q, source: source}
	p.node.Value.home, p.node.Value.kind = &p.home, place
}

// Queue returns the place's queue.
func (p *Place[J]) Queue() *Queue[J] { return p.home.queue }

// Source returns the place's source.
func (p *Place[J]) Source() Source[J] { return p.home.source }

// Job is a slot in which the source may keep its job.
func (p *Place[J]) Job() *J { return &p.node.Value.job }

// Update calls change, which may be nil, under the lock, and then asks the source whether it is Ready.
func (p *Place[J]) Update(change func()) {
	q := p.home.queue
	q.pool.mu.Lock()
	if change != nil {
		change()
	}
	q.unlock(p.sync())
}

// Locked calls fn under the lock, for a change that has no bearing on Ready.
func (p *Place[J]) Locked(fn func()) {
	mu := p.home.queue.pool.mu
	mu.Lock()
	defer mu.Unlock()
	fn()
}

// sync links or unlinks the place, and reports whether it is in the list. It needs the lock.
func (p *Place[J]) sync() bool {
	q, ready := p.home.queue, p.home.source.Ready()
	if listed := q.items.Has(&p.node); ready && !listed {
		q.link(&p.node)
	} else if listed && !ready {
		q.unlink(&p.node)
	}
	return ready
}
