// Package mainthread runs a serial pool on the process's main thread, which Cocoa and GLFW
// insist on. Importing it keeps main.main on that thread. Win32 has no counterpart.
package mainthread

import (
	"errors"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/serial"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

// init locks main.main to the main thread. It does so here and not in Run, so that the count of locks
// is the same before, during and after it.
func init() { osthread.Lock() }

const name = "mainthread.Run"

// running says whether a Run is under way. Only the main thread uses it.
var running bool

// Run makes the main thread the worker of a serial pool, and runs fn beside it on a goroutine
// of its own. When fn returns the pool closes, and Run returns fn's error, or pool.ErrGoexit.
// Call it from main.main or TestMain: off the main thread, or inside another Run, it gives
// pool.ErrInvalid. What inits and pool.WithCPUs do to the thread outlasts it.
//
// The thread survives a callback's runtime.Goexit, but main.main cannot be resumed after one,
// so Run then panics where it would have returned.
func Run(fn func(*serialpool.Pool) error, opts ...pool.Option) error {
	cfg, err := config.Make(config.Config{Serial: true}, opts)
	switch {
	case err != nil:
		return errs.In(name, err)
	case fn == nil:
		return errs.In(name, errs.ErrNilCallback)
	case !osthread.IsMain():
		return errs.In(name, errs.Invalid("thread %d is not the main thread", osthread.ID()))
	case running:
		return errs.In(name, errs.Invalid("the main thread already serves a pool"))
	}
	running = true
	defer func() { running = false }()

	worker, result := make(chan func(), 1), make(chan error, 1)
	cfg.Go = func(body func()) { worker <- body }
	go beside(fn, cfg, result)
	select {
	case err := <-result:
		return err
	case body := <-worker:
		return serve(body, result)
	}
}

// serve runs the pool's worker until the pool has closed.
func serve(worker func(), result <-chan error) (err error) {
	returned := false
	defer func() {
		if value := recover(); value != nil {
			panic(value)
		}
		err = <-result
		if !returned {
			panic(errors.Join(errs.In(name, errs.ErrGoexit), err))
		}
	}()
	worker()
	returned = true
	return nil
}

// beside makes the pool, runs fn and closes the pool.
func beside(fn func(*serialpool.Pool) error, cfg *config.Config, result chan<- error) {
	created, err := serial.New(cfg)
	if err != nil {
		result <- errs.In(name, err)
		return
	}
	p, err := sched.As[serialpool.Pool](created), errs.In(name, errs.ErrGoexit)
	defer func() {
		if value := recover(); value != nil {
			panic(value) // before main.main can return, and hide it
		}
		_ = p.Close() // fails only for the default pool, or in a callback
		result <- err
	}()
	err = fn(p)
}
