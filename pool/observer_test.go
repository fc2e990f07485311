package pool_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestTheObserverHearsOfEachCallbackThatWasNotRunInline(t *testing.T) {
	for _, k := range allKinds {
		bubble(t, k.name, func(t *testing.T) {
			var got []pool.Observation
			p := k.open(t, 1, pool.WithName("images"), pool.WithPanicHandler(func(*pool.PanicError) {}),
				pool.WithObserver(func(o pool.Observation) { got = append(got, o) }))
			env := environ.CallbackEnviron{Pool: p, Priority: priority.Low}
			second := func() { time.Sleep(time.Second) }
			submit(t, p, 2, second)
			submit(t, p, 1, explode)
			submit(t, p, 1, runtime.Goexit)
			task.Run(env, func(in *work.Instance) (int, error) {
				in.OnReturn(second)
				return task.Spawn(in, func(*work.Instance) (int, error) { second(); return 0, nil }).Join(in)
			})
			task.Run(env, func(*work.Instance) (int, error) { return 0, nil }).Cancel()
			testkit.OK(t, testkit.Must(work.New(func(*work.Instance, *work.Work) { second() }, env)).SubmitN(2))
			drain(t, p)
			const s = time.Second
			equal(t, "observations", got, []pool.Observation{
				{Pool: "images", Ran: s},
				{Pool: "images", Waited: s, Ran: s},
				{Pool: "images", Waited: 2 * s, Panicked: true},
				{Pool: "images", Waited: 2 * s},
				{Pool: "images", Priority: priority.Low, Waited: 2 * s, Ran: 2 * s},
				{Pool: "images", Priority: priority.Low, Waited: 4 * s, Ran: s},
				{Pool: "images", Priority: priority.Low, Waited: s, Ran: s},
			})
		})
	}
}

func TestTheObserverRunsBeforeWaitersWakeAndItsPanicIsTheCallbacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events testkit.Log
		p := plain(t, 1, pool.WithPanicHandler(func(*pool.PanicError) { events.Add("handled") }),
			pool.WithObserver(func(pool.Observation) { time.Sleep(time.Second); events.Add("observed"); panic(errBoom) }))
		_, err := task.Run(environ.CallbackEnviron{Pool: p}, func(*work.Instance) (int, error) { return 0, nil }).Wait(t.Context())
		testkit.Is(t, err, errBoom)
		events.Want(t, "observed", "handled")
	})
}

func TestTheObserverHearsOfEachCallButNotOfANestedOne(t *testing.T) {
	var got []priority.Level
	p := testkit.Must(serialpool.New(pool.WithObserver(func(o pool.Observation) {
		if got = append(got, o.Priority); o.Waited < 0 || o.Waited > time.Minute {
			t.Errorf("a call waited for %v", o.Waited)
		}
	})))
	var want []priority.Level
	for i := range 300 {
		want = append(want, levels[i%3])
		testkit.OK(t, p.CallPriority(t.Context(), levels[i%3], func() error { return p.Call(context.Background(), func() error { return nil }) }))
	}
	equal(t, "priorities", got, want)
	testkit.OK(t, p.Close())
	_, err := pool.New(pool.WithObserver(nil))
	wantInvalid(t, err, "WithObserver")
}

func TestAQueuesValueHasWaitedSinceItsSubmissionOrItsPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waited []int
		p := plain(t, 1, pool.WithObserver(func(o pool.Observation) { waited = append(waited, int(o.Waited/time.Second)) }))
		env := environ.CallbackEnviron{Pool: p}
		q := testkit.Must(work.NewQueue(func(*work.Instance, int) { time.Sleep(2 * time.Second) }, env))
		testkit.OK(t, q.SubmitAll(make([]int, 3)))
		time.Sleep(time.Second)
		testkit.OK(t, q.Submit(0))
		drain(t, p)
		equal(t, "a Queue's waits", waited, []int{0, 2, 4, 5})

		waited = nil
		var keyed *work.KeyedQueue[string, bool]
		keyed = testkit.Must(work.NewKeyedQueue(func(in *work.Instance, _ string, retry bool) {
			time.Sleep(2 * time.Second)
			if retry {
				testkit.Is(t, keyed.Retry(in, false, time.Second), nil)
			}
		}, env))
		testkit.OK(t, errors.Join(keyed.Submit("a", true), keyed.Submit("a", false), keyed.Submit("b", false)))
		drain(t, p)
		equal(t, "the waits of a, b, a's retry and the value behind that", waited, []int{0, 2, 1, 6})
	})
}
