package values

import (
	"context"
	"math"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/sched"
)

// Loop is a batch of indices. They take no memory, since a value's number in the queue is all that there is to it.
//
// A body can cost less than starting a callback does. So one callback goes through as many indices as its worker's turn
// allows, and only the first counts as submitted beforehand, or occupies room.
type Loop struct{ Batch[struct{}] }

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

// Start adds the indices from 0 to n-1. At a queue limit it waits for room, unless the caller is about to run them itself.
// Unless limit is 0, at most so many workers run them at once. With inSpans set they must call EachSpan, and otherwise Each. A
// loop that has ended, and was not stopped, may start again.
func (l *Loop) Start(ctx context.Context, call string, n, limit int, inSpans bool) error {
	p := l.Pool()
	if p.Room() != nil && sched.Caller(p).MayRun(p) {
		p.Room().Force()
	} else if p.Room() != nil {
		if err := await.TakeRoom(ctx, call, l.RunQueue()); err != nil {
			return err
		}
	}
	fill := func() {
		if l.limit != limit || l.inSpans != inSpans { // workers keep these in their caches
			l.limit, l.inSpans = limit, inSpans
		}
		l.started, l.awaited, l.proven = false, false, proven{}
		l.spans.reset(n)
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
