package races_test

import (
	"context"
	"errors"
	"runtime"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/waitable"
)

// A route is a way to have fn queued, once, by the time submit returns nil.
type route struct {
	name    string
	grouped bool // it heeds the environment's cleanup group
	submit  func(env environ.CallbackEnviron, fn func()) error
}

var routes = []route{
	{"function", false, func(env environ.CallbackEnviron, fn func()) error {
		return env.Pool.SubmitPriority(env.Priority, fn)
	}},
	{"SubmitContext", false, func(env environ.CallbackEnviron, fn func()) error {
		return env.Pool.SubmitContext(context.Background(), env.Priority, fn)
	}},
	{"simple", true, func(env environ.CallbackEnviron, fn func()) error {
		return work.Submit(func(*work.Instance) { fn() }, env)
	}},
	{"Work", true, func(env environ.CallbackEnviron, fn func()) error {
		w, err := work.New(func(*work.Instance, *work.Work) { fn() }, env)
		if err != nil {
			return err
		}
		return errors.Join(w.Submit(), w.Close())
	}},
	{"Timer", true, func(env environ.CallbackEnviron, fn func()) error {
		timer, err := work.NewTimer(func(*work.Instance, *work.Timer) { fn() }, env)
		if err != nil {
			return err
		}
		_, err = timer.Set(work.Schedule{})
		return errors.Join(err, timer.Close())
	}},
	{"Wait", true, func(env environ.CallbackEnviron, fn func()) error {
		w, err := work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) { fn() }, env)
		if err != nil {
			return err
		}
		event := waitable.NewAutoResetEvent()
		event.Set()
		_, err = w.Set(event, work.Infinite)
		return errors.Join(err, w.Close())
	}},
	{"task", true, func(env environ.CallbackEnviron, fn func()) error {
		f := task.Run(env, asTask(fn))
		select {
		case <-f.Done(): // as it is at once after a refusal
			if _, err := f.Wait(context.Background()); errors.Is(err, pool.ErrClosed) || errors.Is(err, pool.ErrQueueFull) {
				return err
			}
		default:
		}
		return nil
	}},
}

func asTask(fn func()) func(*work.Instance) (int, error) {
	return func(*work.Instance) (int, error) { fn(); return 0, nil }
}

// insist submits fn, by way of r, until there is room for it.
func (a *arena) insist(r route, env environ.CallbackEnviron, fn func()) {
	err := r.submit(env, fn)
	for ; errors.Is(err, pool.ErrQueueFull); err = r.submit(env, fn) {
		runtime.Gosched()
	}
	a.ok(err)
}
