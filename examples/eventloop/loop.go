//go:build cgo && tcl

package main

import (
	"context"
	"sync/atomic"

	"github.com/threadpool/threadpool/examples/internal/tcl"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

// eventsPerTurn keeps a busy Tcl from starving the callbacks. Any small number does.
const eventsPerTurn = 16

// loop is one thread that serves both Tcl's events and a pool's callbacks.
type loop struct {
	*serialpool.Pool
	interp *tcl.Interp
	thread tcl.Thread
	turns  atomic.Int64 // calls of wait, to show that nothing polls
}

func newLoop() (l *loop, err error) {
	l = new(loop)
	l.Pool, err = serialpool.New(
		pool.WithThreadInit(l.enter),
		pool.WithThreadExit(l.leave),
		serialpool.WithEventLoop(l.wait, l.wake),
	)
	return l, err
}

func (l *loop) enter() error {
	l.interp = tcl.NewInterp()
	l.thread = tcl.CurrentThread()
	return nil
}

func (l *loop) leave() {
	l.interp.Delete()
	tcl.FinalizeThread()
}

// wait sleeps until there is an event. That may be just the one from wake, so it
// goes on to handle those that are ready too.
func (l *loop) wait() {
	l.turns.Add(1)
	tcl.AwaitEvent()
	for range eventsPerTurn {
		if !tcl.PollEvent() {
			return
		}
	}
}

func (l *loop) wake() { l.thread.Wake() }

// eval runs a script from any goroutine.
func (l *loop) eval(ctx context.Context, script string) (string, error) {
	return serialpool.Eval(ctx, l.Pool, func() (string, error) { return l.interp.Eval(script) })
}
