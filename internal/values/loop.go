package values

import (
	"context"
	"math"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Loop is a batch of indices. They take no memory, since a value's number in the queue is all that there is to it.
//
// A body can cost less than starting a callback does. So one callback goes through as many indices as its worker's turn
// allows, and only the first counts as submitted beforehand, or occupies room.
type Loop struct {
	Batch[struct{}]
	series
}

// Range describes one call of a loop.
type Range struct {
	Count   int     // of the indices, which start from 0
	Limit   int     // the most workers that run them at once, or 0 for no limit
	InSpans bool    // the client calls EachSpan, and not Each
	Code    uintptr // of the body
}

const (
	// maxIndices is the longest run of indices.
	maxIndices = 8192
	// checkEvery is how many quick bodies run for each look at what else wants the worker.
	checkEvery = 16
)

// Init binds the loop to an environment.
func (l *Loop) Init(env *cleanup.Env, client Client[struct{}]) error {
	l.isLoop = true
	return l.Batch.Init(env, client, 0, 0)
}

// Run adds the indices, and then waits as Batch.Wait does. A loop that has ended, and was not stopped, may run again.
func (l *Loop) Run(ctx context.Context, call string, r Range, giveUp func(error)) error {
	fill := func() {
		if l.limit != r.Limit || l.inSpans != r.InSpans { // workers keep these in their caches
			l.limit, l.inSpans = r.Limit, r.InSpans
		}
		l.started, l.awaited = false, false
		l.spans.reset(r.Count)
	}
	began := xsync.Now()
	t := l.tuner(began, r)
	solo := t != nil && t.solo || xsync.Checked && r.Count == checkedSolo
	err := l.waitAfter(ctx, call, giveUp, func() error {
		if solo && l.runSolo(began, fill) {
			return nil
		}
		return l.start(ctx, call, fill)
	})
	l.endedAt = xsync.Now()
	if t != nil {
		t.record(began, l.endedAt, r.Count, l.Pool().Crowded)
	}
	return err
}

// start queues the loop that fill sets up. At a queue limit it waits for room, unless the caller is about to run it itself.
func (l *Loop) start(ctx context.Context, call string, fill func()) error {
	p := l.Pool()
	if p.Room() != nil && sched.Caller(p).MayRun(p) {
		p.Room().Force()
	} else if p.Room() != nil {
		if err := await.TakeRoom(ctx, call, l.RunQueue()); err != nil {
			return err
		}
	}
	if l.placed.Load() && !l.RunQueue().MayKeepPlace() {
		l.Update() // the last step's place must not give this one its position
	}
	if l.ifPlaced(1, fill) {
		return nil
	}
	err := l.admit(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		fill()
		if l.RunQueue().Timed() {
			l.stamps.Push(l.now())
		}
		return nil
	})
	if err != nil {
		p.Room().Free(1)
	}
	return err
}

// Each calls body for the indices of the turn that f is running, and returns the error that ends it early.
func (l *Loop) Each(ctx context.Context, f *sched.Frame, body func(i int) error) error {
	sched.Show(f, body)
	r, cancellable := f.Owner().(*run[struct{}]), ctx.Done() != nil
	for more := true; more; more = f.MayGoOn(l.Listing()) && r.refill(f, maxIndices) {
		first, end := r.first, uint64(len(r.values))
		for i := uint64(0); i < end; i = r.next.Add(1) - 1 {
			if cancellable && ctx.Err() != nil {
				return ctx.Err()
			}
			if err := body(int(first + i)); err != nil || i%checkEvery == checkEvery-1 && !f.MayGoOn(l.Listing()) {
				return err
			}
		}
	}
	return nil
}

// EachSpan is like Each, but calls body once for each run, with the indices from lo up to but not including hi.
func (l *Loop) EachSpan(ctx context.Context, f *sched.Frame, body func(lo, hi int) error) error {
	sched.Show(f, body)
	r := f.Owner().(*run[struct{}])
	for more := true; more; more = f.MayGoOn(l.Listing()) && r.refill(f, math.MaxInt32) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := body(int(r.first), int(r.first)+len(r.values)); err != nil {
			return err
		}
	}
	return nil
}
