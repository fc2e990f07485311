//go:build cgo && tcl

// Tcl runs scripts in parallel, with one interpreter for each pinned worker.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/examples/internal/tcl"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// interps gives each worker an interpreter, created and deleted on its thread.
var interps = work.NewLocal(
	func() (*tcl.Interp, error) { return tcl.NewInterp(), nil },
	(*tcl.Interp).Delete,
)

func newWorkers(n int) (*pool.Pool, error) {
	return pool.New(pool.WithPinnedThreads(), pool.WithMaxWorkers(n), pool.WithThreadExit(tcl.FinalizeThread))
}

// eval runs a script on whichever worker is free.
func eval(workers *pool.Pool, script string) *task.Future[string] {
	return task.Run(environ.CallbackEnviron{Pool: workers}, func(inst *work.Instance) (string, error) {
		interp, err := interps.Get(inst)
		if err != nil {
			return "", err
		}
		return interp.Eval(script)
	})
}

// square goes through a timer, which Tcl keeps with the thread.
func square(n int) string {
	return fmt.Sprintf("after 1 {set result [expr {%d ** 2}]}; vwait result; set result", n)
}

func main() {
	workers, err := newWorkers(4)
	if err != nil {
		log.Fatal(err)
	}
	squares := make([]*task.Future[string], 6)
	for n := range squares {
		squares[n] = eval(workers, square(n))
	}
	for n, future := range squares {
		result, err := future.Wait(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d squared is %s\n", n, result)
	}
	if err := workers.Close(); err != nil {
		log.Fatal(err)
	}
}
