package serialpool_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
)

func TestOnlyOneWorkerIsAllowed(t *testing.T) {
	for _, opt := range []pool.Option{pool.WithMaxWorkers(2), pool.WithMinWorkers(2), pool.WithMinWorkers(0), nil} {
		_, err := serialpool.New(opt)
		testkit.Is(t, err, pool.ErrInvalid)
	}

	p := open(t, pool.WithName("ui"), pool.WithMinWorkers(1), pool.WithMaxWorkers(1))
	shared := p.Environ(priority.Normal).Pool
	testkit.Is(t, shared.SetMaxWorkers(2), pool.ErrInvalid)
	testkit.Is(t, shared.SetMinWorkers(2), pool.ErrInvalid)
	equal(t, "stats", p.Stats(), pool.Stats{Name: "ui", MinWorkers: 1, MaxWorkers: 1, Workers: 1})
}

func TestBadArgumentsAreInvalidOnAndOffTheThread(t *testing.T) {
	p := open(t)
	try := func() {
		_, evalErr := serialpool.Eval[int](t.Context(), p, nil)
		for i, err := range []error{
			p.Submit(nil), p.SubmitHigh(nil), p.SubmitPriority(priority.Low, nil), p.SubmitPriority(2, nop),
			p.Call(t.Context(), nil), p.CallPriority(t.Context(), priority.Low, nil), p.CallPriority(t.Context(), -2, succeed),
			evalErr,
		} {
			if !errors.Is(err, pool.ErrInvalid) {
				t.Errorf("call %d: error = %v, want ErrInvalid", i, err)
			}
		}
	}
	try()
	onThread(t, p, try)
}

func TestEveryWayInSharesOnePriorityOrder(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		release := testkit.Hold(t, p)
		testkit.OK(t, p.SubmitPriority(priority.Low, events.Func("low")))
		testkit.OK(t, p.Submit(events.Func("normal")))
		called := start(func() error { return p.Call(t.Context(), record(&events, "normal call")) })
		testkit.OK(t, p.Submit(events.Func("normal again")))
		testkit.OK(t, p.SubmitHigh(events.Func("high")))
		calledHigh := start(func() error { return p.CallPriority(t.Context(), priority.High, record(&events, "high call")) })
		testkit.OK(t, work.Submit(func(*work.Instance) { events.Add("high work") }, p.Environ(priority.High)))
		release()
		testkit.OK(t, errors.Join(<-called, <-calledHigh, p.Wait(t.Context())))
		events.Want(t, "high", "high call", "high work", "normal", "normal call", "normal again", "low")
	})
}

func TestOnThreadIsTrueOnlyOnTheWorker(t *testing.T) {
	p, other := open(t), open(t)
	equal(t, "OnThread in the test", p.OnThread(), false)
	onThread(t, other, func() { equal(t, "OnThread in another pool", p.OnThread(), false) })
	onThread(t, p, func() {
		equal(t, "OnThread in a callback", p.OnThread(), true)
		answer := make(chan bool)
		go func() { answer <- p.OnThread() }()
		equal(t, "OnThread in a callback's goroutine", <-answer, false)
	})
}

func TestNewReportsAFailedInit(t *testing.T) {
	_, err := serialpool.New(pool.WithThreadInit(fail))
	testkit.Is(t, err, errBoom)
}

func TestWorkerNeverRetires(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		before := p.ThreadID()
		time.Sleep(time.Hour)
		onThread(t, p, func() { equal(t, "thread", p.ThreadID(), before) })
	}, pool.WithIdleTimeout(time.Second))
}

func TestSubmitOnItsOwnThreadQueues(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		onThread(t, p, func() {
			testkit.Is(t, p.SubmitHigh(events.Func("inner")), nil)
			testkit.Is(t, p.Wait(t.Context()), pool.ErrDeadlock)
			events.Add("outer")
		})
		testkit.OK(t, p.Wait(t.Context()))
		events.Want(t, "outer", "inner")
	})
}

func TestShutdownDrainsAndIsFinal(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		release := testkit.Hold(t, p)
		testkit.OK(t, p.Submit(events.Func("accepted")))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testkit.Is(t, p.Shutdown(ctx), context.DeadlineExceeded)
		testkit.Is(t, p.Context().Err(), context.Canceled)
		release()
		testkit.OK(t, errors.Join(p.Close(), p.Wait(t.Context())))

		testkit.Is(t, p.Submit(events.Func("late")), pool.ErrClosed)
		testkit.Is(t, p.Call(t.Context(), record(&events, "late")), pool.ErrClosed)
		events.Want(t, "accepted")
		equal(t, "stats", p.Stats(), pool.Stats{MinWorkers: 1, MaxWorkers: 1, Submitted: 2, Completed: 2})
	})
}

func TestZeroPoolIsInvalid(t *testing.T) {
	var p serialpool.Pool
	_, pendingErr := p.RunPending()
	for _, err := range []error{
		p.Submit(nop), p.Call(t.Context(), func() error { return nil }), p.Wait(t.Context()), p.Close(), pendingErr,
		p.Environ(priority.Normal).Pool.Submit(nop),
	} {
		testkit.Is(t, err, pool.ErrInvalid)
	}
	equal(t, "OnThread", p.OnThread(), false)
}
