package work_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// every calls fn once in each period. Once stop has returned nil, fn is not running and never will be.
func every(env environ.CallbackEnviron, period time.Duration, fn func()) (stop func(context.Context) error, err error) {
	timer, err := work.NewTimer(func(*work.Instance, *work.Timer) { fn() }, env)
	if err != nil {
		return nil, err
	}
	_, err = timer.Set(work.Schedule{After: period, Period: period, NoOverlap: true})
	return func(ctx context.Context) error {
		return errors.Join(timer.Close(), timer.WaitForCallbacks(ctx, true))
	}, err
}

// A periodic job that first runs after one period, never overlaps itself, and is awaited when it is stopped.
func ExampleTimer_periodicJob() {
	flushed := make(chan struct{}, 1)
	stop, err := every(environ.CallbackEnviron{}, time.Millisecond, func() {
		select {
		case flushed <- struct{}{}:
		default:
		}
	})
	exitOn(err)
	<-flushed
	fmt.Println("flushed, and stopped:", stop(context.Background()))
	// Output: flushed, and stopped: <nil>
}

func TestFlushesOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := pool.New() // inside the bubble
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = p.Close() }() // its workers must end before the bubble does

		var flushes atomic.Int32
		if _, err := every(environ.CallbackEnviron{Pool: p}, time.Minute, func() { flushes.Add(1) }); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour) // takes no real time
		synctest.Wait()       // until the last callback has run
		if got := flushes.Load(); got != 60 {
			t.Errorf("%d flushes in an hour, want 60", got)
		}
	})
}
