package work_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// numbered returns a Local whose values are 1, 2, 3 and so on, and which logs
// their opening and closing.
func numbered(log *testkit.Log) *work.Local[int32] {
	var last atomic.Int32
	return work.NewLocal(func() (int32, error) {
		n := last.Add(1)
		log.Add(fmt.Sprint("open ", n))
		return n, nil
	}, func(n int32) { log.Add(fmt.Sprint("close ", n)) })
}

// get fetches a worker's value in a callback of its own.
func get[T any](t *testing.T, local *work.Local[T], env settings) (value T, err error) {
	t.Helper()
	testkit.OK(t, work.Submit(func(in *work.Instance) { value, err = local.Get(in) }, env))
	testkit.OK(t, env.Pool.Wait(t.Context()))
	return value, err
}

func TestLocalLivesFromFirstGetUntilItsWorkerEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		local := numbered(&log)
		env := onPool(t, 1, pool.WithIdleTimeout(time.Minute))
		testkit.Hold(t, env.Pool)()
		log.Want(t)
		equal(t, "value", testkit.Must(get(t, local, env)), 1)
		equal(t, "value in a limited pool", testkit.Must(get(t, local, settings{Pool: testkit.Must(env.Pool.Limited(1))})), 1)
		time.Sleep(time.Hour)
		log.Want(t, "open 1", "close 1")
		equal(t, "the next worker's value", testkit.Must(get(t, local, env)), 2)
		testkit.OK(t, env.Pool.Close())
		log.Want(t, "open 1", "close 1", "open 2", "close 2")
	})
}

func TestLocalsAreIndependent(t *testing.T) {
	env := onPool(t, 1)
	var closed int
	var locals []*work.Local[int]
	for i := range 20 {
		locals = append(locals, work.NewLocal(func() (int, error) { return i, nil }, func(int) { closed++ }))
	}
	for i, local := range append(locals, locals...) {
		equal(t, "value", testkit.Must(get(t, local, env)), i%len(locals))
	}
	testkit.OK(t, env.Pool.Close())
	equal(t, "values closed", closed, len(locals))
}

func TestLocalOpensAgainAfterAFailure(t *testing.T) {
	var log testkit.Log
	failure := errors.New("no device")
	outcome := failure
	local := work.NewLocal(func() (string, error) { return fmt.Sprint(outcome), outcome }, log.Add)
	env := onPool(t, 1)
	testkit.Is(t, errOf(get(t, local, env)), failure)
	outcome = nil
	testkit.OK(t, errOf(get(t, local, env)))
	outcome = failure
	testkit.OK(t, errOf(get(t, local, env)))
	testkit.OK(t, env.Pool.Close())
	log.Want(t, "<nil>")
}

func TestLocalClosesBeforeTheThreadsExitHook(t *testing.T) {
	var log testkit.Log
	local := numbered(&log)
	env := onPool(t, 1, pool.WithThreadExit(log.Func("exit")))
	equal(t, "value", testkit.Must(get(t, local, env)), 1)
	testkit.OK(t, env.Pool.Submit(runtime.Goexit))
	equal(t, "value after Goexit", testkit.Must(get(t, local, env)), 1)
	testkit.OK(t, env.Pool.Close())
	log.Want(t, "open 1", "close 1", "exit")
}

func TestLocalValueIsNeitherSharedNorLeaked(t *testing.T) {
	type counter struct{ uses int } // unguarded: only its own worker may touch it
	var open, uses atomic.Int64
	local := work.NewLocal(func() (*counter, error) {
		open.Add(1)
		return new(counter), nil
	}, func(c *counter) {
		open.Add(-1)
		uses.Add(int64(c.uses))
	})
	env := onPool(t, 8)
	w := testkit.Must(work.New(func(in *work.Instance, _ *work.Work) {
		c := testkit.Must(local.Get(in))
		before := c.uses
		runtime.Gosched()
		if c.uses = before + 1; c.uses%10 == 0 {
			runtime.Goexit()
		}
	}, env))
	for round := range 50 {
		testkit.OK(t, env.Pool.SetMaxWorkers(1+round%8))
		testkit.OK(t, w.SubmitN(100))
		testkit.OK(t, w.WaitForCallbacks(t.Context(), false))
	}
	testkit.OK(t, env.Pool.Close())
	equal(t, "values left open", open.Load(), 0)
	equal(t, "uses", uses.Load(), 50*100)
}
