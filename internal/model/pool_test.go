package model_test

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
)

const (
	idleTimeout = 2 * time.Second
	maxPools    = 4 // more would spread the callbacks too thinly to queue
)

type poolModel struct {
	id         int
	real       *pool.Pool
	serial     *serialpool.Pool // the same, if it is serial
	parent     *poolModel       // of a limited pool
	pinned     bool
	queueLimit int // or -1

	stats       pool.Stats // the bounds and the counters
	shut        bool       // by a call on this very pool
	over        bool       // such a call has succeeded or given up
	closed      bool       // at the last check
	idleSince   time.Time
	handled     atomic.Int32 // panics
	wantHandled int32
}

func (p *poolModel) String() string {
	if p.parent != nil {
		return fmt.Sprintf("%v/%d", p.parent, p.id)
	}
	return fmt.Sprint("pool ", p.id)
}

func (w *world) addPool(p *poolModel) {
	w.pools = append(w.pools, p)
	p.id = len(w.pools)
}

func (p *poolModel) handler() pool.Option {
	return pool.WithPanicHandler(func(*pool.PanicError) { p.handled.Add(1) })
}

func (w *world) newPool(most, queueLimit int, opts ...pool.Option) *poolModel {
	p := &poolModel{queueLimit: queueLimit, stats: pool.Stats{MaxWorkers: most}, idleSince: time.Now()}
	if queueLimit >= 0 {
		opts = append(opts, pool.WithQueueLimit(queueLimit))
	}
	var err error
	p.real, err = pool.New(append(opts, p.handler(), pool.WithMaxWorkers(most), pool.WithIdleTimeout(idleTimeout))...)
	w.expect("pool.New", err, nil)
	w.cleanup = append(w.cleanup, p.real.Close)
	return p
}

func (w *world) drawPool() *poolModel {
	most, queueLimit := 1+w.intn("maximum", 3), w.intn("queue limit", 4)-1
	switch choose(w, "kind", []string{"serial", "pinned", "plain", "plain"}, nil) {
	case "pinned":
		p := w.newPool(most, queueLimit, pool.WithPinnedThreads())
		p.pinned, p.stats.MinWorkers = true, 1
		return p
	case "serial":
		p := &poolModel{queueLimit: -1, stats: pool.Stats{MinWorkers: 1, MaxWorkers: 1}}
		var err error
		p.serial, err = serialpool.New(p.handler())
		w.expect("serialpool.New", err, nil)
		p.real = p.serial.Environ(priority.Normal).Pool
		w.cleanup = append(w.cleanup, p.serial.Close)
		return p
	}
	return w.newPool(most, queueLimit)
}

// anyAbove reports whether p, or a pool that it borrows from, fits.
func (p *poolModel) anyAbove(fits func(*poolModel) bool) bool {
	return p != nil && (fits(p) || p.parent.anyAbove(fits))
}

func (p *poolModel) within(other *poolModel) bool {
	return p.anyAbove(func(p *poolModel) bool { return p == other })
}

func (p *poolModel) closing() bool { return p.anyAbove(func(p *poolModel) bool { return p.shut }) }
func (p *poolModel) ended() bool   { return p.anyAbove(func(p *poolModel) bool { return p.over }) }

func (p *poolModel) root() *poolModel {
	for p.parent != nil {
		p = p.parent
	}
	return p
}

func (w *world) full(p *poolModel) bool {
	return p.anyAbove(func(p *poolModel) bool { return w.runningOn(p) >= p.stats.MaxWorkers })
}

func (w *world) runningOn(p *poolModel) (n int) {
	for _, r := range w.running {
		if r.pool.within(p) {
			n++
		}
	}
	return n
}

// queuedOn returns the sources that have callbacks in p's own queue.
func (w *world) queuedOn(p *poolModel) []*source {
	return slices.DeleteFunc(slices.Clone(w.sources), func(s *source) bool { return s.pool != p || len(s.queue) == 0 })
}

func (w *world) atRest(p *poolModel) bool {
	return w.runningOn(p) == 0 &&
		!slices.ContainsFunc(w.sources, func(s *source) bool { return s.pool.within(p) && len(s.queue) > 0 })
}

func (w *world) limitPool() {
	shallow := func(p *poolModel) bool { return len(w.pools) < maxPools && (p.parent == nil || p.parent.parent == nil) }
	parent, n := choose(w, "pool", w.pools, shallow), w.drawBound()
	var opts []pool.Option
	queueLimit := w.intn("queue limit", 3) - 1
	if queueLimit >= 0 {
		opts = append(opts, pool.WithQueueLimit(queueLimit))
	}
	limited, err := parent.real.Limited(n, opts...)
	if w.expect("Limited", err, cmp.Or(when(n < 1, pool.ErrInvalid), when(parent.closing(), pool.ErrClosed))) {
		w.addPool(&poolModel{real: limited, parent: parent, queueLimit: queueLimit, stats: pool.Stats{MaxWorkers: n}})
	}
}

func (w *world) drawBound() int { return choose(w, "bound", []int{-1, 0, 4, 3, 2, 1}, nil) }

func (w *world) resizePool() {
	p, n := choose(w, "pool", w.pools, nil), w.drawBound()
	s, closed := &p.stats, when(p.closing(), pool.ErrClosed)
	if w.flip("the minimum") {
		invalid := when(n < 0 || p.serial != nil || p.parent != nil, pool.ErrInvalid)
		if w.expect("SetMinWorkers", p.real.SetMinWorkers(n), cmp.Or(invalid, closed)) {
			if p.pinned {
				n = max(n, 1)
			}
			s.MinWorkers, s.MaxWorkers = n, max(s.MaxWorkers, n)
		}
	} else if w.expect("SetMaxWorkers", p.real.SetMaxWorkers(n), cmp.Or(when(n < 1 || p.serial != nil, pool.ErrInvalid), closed)) {
		s.MinWorkers, s.MaxWorkers = min(s.MinWorkers, n), n
	}
	p.root().idleSince = time.Now()
}

func (w *world) cancelPending() {
	p, want := choose(w, "pool", w.pools, nil), 0
	got, err := p.real.CancelPending()
	w.expect("CancelPending", err, nil)
	for _, s := range w.queuedOn(p) {
		if s.name != "IO" && s.parent == nil {
			want += s.discard()
		}
	}
	same(w, "the callbacks discarded", got, want)
}

func (w *world) awaitPool() {
	p := choose(w, "pool", w.everyPool(), nil)
	w.begin("Wait on "+p.String(), p.real.Wait, until(func() bool { return w.atRest(p) }))
}

// closePool is rare early on, since little can happen afterwards.
func (w *world) closePool() {
	w.shutDown(choose(w, "pool", w.everyPool(), func(p *poolModel) bool { return w.step > 40 || p.parent != nil }))
}

func (w *world) shutDown(p *poolModel) {
	w.begin("Shutdown of "+p.String(), p.real.Shutdown, until(func() bool { return w.atRest(p) })).after = func(error) { p.over = true }
	w.startClosing(p)
}

func (w *world) startClosing(p *poolModel) {
	p.shut = true
	for _, s := range w.sources {
		if s.disarm != nil && s.pool.within(p) {
			s.disarm()
		}
	}
}

func (w *world) checkPool(p *poolModel) {
	got, want := p.real.Stats(), p.stats
	want.Running, want.Workers = w.runningOn(p), got.Workers
	queued := map[priority.Level]*int64{priority.High: &want.QueuedHigh, priority.Normal: &want.QueuedNormal, priority.Low: &want.QueuedLow}
	for _, s := range w.queuedOn(p) {
		if !s.spawned {
			*queued[s.level] += int64(len(s.queue))
		}
	}
	for _, r := range w.running {
		if r.spawned && r.pool == p && want.Submitted < got.Submitted {
			want.Submitted++ // it may be counted from its start
		}
	}
	closed := p.shut && w.atRest(p)
	p.closed = closed
	most, either := want.Running, 0
	for _, r := range w.running {
		switch {
		case !r.pool.within(p):
		case r.onCaller:
			most--
		case r.mayHelp:
			either++
		}
	}
	onWorkers := min(max(got.Workers, most-either), most)
	switch {
	case want.Running > 0 && p.parent == nil:
		p.idleSince = time.Now().Add(time.Second) // it may end after a tick
		want.Workers = max(got.Workers, onWorkers, want.MinWorkers)
	case p.parent != nil || closed:
		want.Workers = onWorkers
	case time.Since(p.idleSince) >= idleTimeout:
		want.Workers = want.MinWorkers
	default:
		want.Workers = min(max(got.Workers, want.MinWorkers), want.MaxWorkers)
	}
	same(w, "Stats of "+p.String(), got, want)
	same(w, "the panics handled", p.handled.Load(), p.wantHandled)
	p.over = p.over || closed
	same(w, "the end of the pool's context", p.real.Context().Err() != nil, p.ended())
}
