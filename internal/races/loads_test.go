package races_test

import (
	"context"
	"errors"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/waitable"
)

// A load submits callbacks in one way, and books what became of them. When it returns they need
// not have run, but nothing is armed.
type load struct {
	name string
	run  func(*arena)
}

func loads() []load {
	all := []load{
		{"abrupt", abruptEnds},
		{"shared Work", sharedWork},
		{"rearmed Timer", rearmedTimer},
		{"rearmed Wait", rearmedWait},
		{"IO", abortedIO},
		{"futures", canceledFutures},
		{"Spawn", spawnedTrees},
		{"For", loops},
		{"Group", taskGroups},
		{"throttle", throttled},
		{"Call", calls},
	}
	for _, r := range routes {
		all = append(all, load{r.name, func(a *arena) {
			a.repeat(func(k *ticket) { k.submit(r, k.run) })
		}})
	}
	return all
}

// repeat calls step several times on each of two goroutines.
func (a *arena) repeat(step func(*ticket)) {
	steps := func() {
		for range 8 {
			step(&ticket{arena: a})
		}
	}
	together(steps, steps)
}

func (k *ticket) submit(r route, fn func()) {
	if !k.book(1, r.submit(k.env(), fn)) {
		k.void()
	}
}

// object is what Work, Timer, Wait and IO share.
type object interface {
	WaitForCallbacks(ctx context.Context, cancelPending bool) error
	Close() error
}

// meddle sometimes waits for an object, cancels it or closes it.
func (a *arena) meddle(o object) {
	switch a.roll(24) {
	case 0, 1:
		a.lossy.Store(true)
		a.ok(o.WaitForCallbacks(a.t.Context(), true))
	case 2:
		a.closing.Store(true)
		a.ok(o.Close())
	}
}

func abruptEnds(a *arena) {
	a.repeat(func(k *ticket) {
		end := pick(a.dice, []func(){runtime.Goexit, func() { panic(errBoom) }})
		k.submit(pick(a.dice, routes), func() { k.run(); end() })
	})
}

func sharedWork(a *arena) {
	var again atomic.Int32
	w, err := work.New(func(i *work.Instance, w *work.Work) {
		a.callback()
		switch n := again.Add(1); {
		case n%5 == 0:
			i.Disassociate()
		case n%3 == 0:
			a.book(1, w.Submit())
		}
	}, a.env())
	if a.refused(err) {
		return
	}
	a.repeat(func(*ticket) {
		n := a.roll(4)
		a.book(n, w.SubmitN(n))
		a.book(1, w.Submit())
		a.meddle(w)
	})
	a.ok(w.WaitForCallbacks(a.t.Context(), false))
}

// rearm races the settings of a Timer or Wait. Each one that is accepted is either prevented, by
// a later one or a Stop, or queues its callback.
func (a *arena) rearm(o object, set func() (bool, error), stop func() bool) {
	var unprevented atomic.Int32
	count := func(prevented bool) {
		if prevented {
			unprevented.Add(-1)
		}
	}
	a.repeat(func(*ticket) {
		if prevented, err := set(); !a.refused(err) {
			unprevented.Add(1)
			count(prevented)
		}
		if a.dawdle(); a.roll(3) == 0 {
			count(stop())
		}
		a.meddle(o)
	})
	count(stop())
	for range unprevented.Load() {
		a.fired()
	}
	a.ok(o.WaitForCallbacks(a.t.Context(), false))
}

func (a *arena) moment() time.Duration { return time.Duration(a.roll(20)) * time.Microsecond }

func rearmedTimer(a *arena) {
	timer, err := work.NewTimer(func(*work.Instance, *work.Timer) { a.callback() }, a.env())
	if !a.refused(err) {
		a.rearm(timer, func() (bool, error) { return timer.Set(work.Schedule{After: a.moment()}) }, timer.Stop)
	}
}

func rearmedWait(a *arena) {
	w, err := work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) { a.callback() }, a.env())
	if a.refused(err) {
		return
	}
	event := waitable.NewAutoResetEvent()
	during(event.Set, func() {
		a.rearm(w, func() (bool, error) { return w.Set(event, a.moment()) }, w.Stop)
	})
}

// abortedIO reads from a handle that answers at once, or from one that only an abort can end.
func abortedIO(a *arena) {
	near, far := net.Pipe()
	defer func() { a.ok(errors.Join(near.Close(), far.Close())) }()
	handle := pick(a.dice, []any{near, strings.NewReader("some bytes")})
	o, err := work.NewIO(handle, func(_ *work.Instance, _ *work.IO, c work.Completion) { c.Tag.(*ticket).run() }, a.env())
	if a.refused(err) {
		return
	}
	a.repeat(func(k *ticket) {
		if !a.book(1, o.Read(make([]byte, 1), k)) {
			k.void()
		}
		if a.roll(3) == 0 {
			a.refused(o.Abort())
		}
		a.meddle(o)
	})
	a.ok(o.Close())
	a.ok(o.WaitForCallbacks(a.t.Context(), false))
	a.lossyIfClosing() // a pool does not wait for a read that it cannot interrupt
}

func (a *arena) lossyIfClosing() {
	if a.closing.Load() {
		a.lossy.Store(true)
	}
}

func (a *arena) sometimesCancel(f *task.Future[int]) {
	if a.roll(3) == 0 && f.Cancel() {
		a.discarded.Add(1)
		_, err := f.Wait(a.t.Context())
		if !errors.Is(err, pool.ErrCanceled) {
			a.t.Errorf("a cancelled future has the error %v", err)
		}
	}
}

func (k *ticket) await(f *task.Future[int]) {
	_, err := f.Wait(k.t.Context())
	k.resolved(err)
}

func canceledFutures(a *arena) {
	a.repeat(func(k *ticket) {
		next := &ticket{arena: a}
		first := task.Run(a.env(), asTask(k.run))
		second := task.Then(first, a.env(), func(*work.Instance, int, error) (int, error) { next.run(); return 0, nil })
		a.sometimesCancel(first)
		a.sometimesCancel(second)
		next.await(second)
		k.await(first)
	})
}

func spawnedTrees(a *arena) {
	a.repeat(func(k *ticket) { k.await(task.Run(a.env(), k.tree(a.roll(3)))) })
}

// tree returns a task that spawns one subtree and joins it, and attaches another.
func (k *ticket) tree(depth int) func(*work.Instance) (int, error) {
	return func(i *work.Instance) (int, error) {
		if k.run(); depth == 0 {
			return 0, nil
		}
		spawned, attached := &ticket{arena: k.arena}, &ticket{arena: k.arena}
		f := task.Spawn(i, spawned.tree(depth-1))
		k.accepted.Add(1)
		task.Attach(i, func(i *work.Instance) {
			_, err := attached.tree(depth - 1)(i)
			k.ok(err)
		})
		k.sometimesCancel(f)
		_, err := f.Join(i)
		spawned.resolved(err)
		return 0, nil
	}
}

// inBatches checks that a batch runs no part twice, all if it returns nil, and none afterwards.
func inBatches(a *arena, batch func(parts []ticket) error) {
	a.opaque.Store(true)
	a.repeat(func(*ticket) {
		parts := make([]ticket, a.roll(6))
		for i := range parts {
			parts[i].arena = a
		}
		err := batch(parts)
		if err != nil {
			a.lossy.Store(true)
		}
		if !errors.Is(err, pool.ErrCanceled) {
			a.refused(err)
		}
		for i := range parts {
			if !parts[i].used.Swap(true) && err == nil {
				a.t.Errorf("part %d of %d did not run, and there was no error", i, len(parts))
			}
		}
	})
}

func loops(a *arena) {
	inBatches(a, func(parts []ticket) error {
		return task.For(a.t.Context(), a.env(), len(parts), func(i int) error { parts[i].run(); return nil })
	})
}

func taskGroups(a *arena) {
	inBatches(a, func(parts []ticket) error {
		g := task.NewGroup(a.t.Context(), a.env())
		for i := range parts {
			g.Go(func(context.Context) error { parts[i].run(); return nil })
		}
		return g.Wait()
	})
}

func throttled(a *arena) {
	var holders atomic.Int32
	a.repeat(func(k *ticket) {
		err := a.slots.Submit(a.t.Context(), a.env(), func(_ *work.Instance, err error) {
			if n := holders.Add(1); n > throttleSlots || err != nil {
				a.t.Errorf("%d callbacks hold %d slots, with the error %v", n, throttleSlots, err)
			}
			k.run()
			holders.Add(-1)
		})
		if !a.book(1, err) {
			k.void()
		}
	})
	a.ok(a.root.Wait(a.t.Context()))
	a.lossyIfClosing() // a waiter whose pool has closed counts as cancelled
}

// calls does nothing unless the pool is serial.
func calls(a *arena) {
	if a.serial == nil {
		return
	}
	impatient := a.roll(2) == 0
	a.repeat(func(k *ticket) {
		ctx, cancel := context.WithCancel(a.t.Context())
		defer cancel()
		if impatient {
			a.opaque.Store(true) // a call that is given up may count as anything
			a.lossy.Store(true)
			go cancel()
		}
		err := a.serial.CallPriority(ctx, pick(a.dice, levels), func() error { k.run(); return nil })
		if impatient && errors.Is(err, context.Canceled) {
			err = pool.ErrCanceled
		}
		k.resolved(err)
	})
}
