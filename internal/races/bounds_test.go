package races_test

import (
	"sync"
	"testing"

	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestALoweredMaximumBindsWhatIsSubmittedAfterIt(t *testing.T) {
	race(t, 10, 4, func(a *arena) {
		if a.serial != nil {
			return
		}
		env := a.env()
		w, err := work.New(func(*work.Instance, *work.Work) { a.callback() }, env)
		a.ok(err)
		for range 10 {
			most, seen := 1+a.roll(a.limit), make(chan int)
			a.ok(w.SubmitN(10))
			a.dawdle()
			a.ok(a.pool.SetMaxWorkers(most))
			a.insist(pick(a.dice, routes), env, func() { seen <- a.callback() })
			if running := <-seen; running > most {
				t.Errorf("%d callbacks run at once, after the maximum was set to %d", running, most)
			}
		}
	})
}

// barrier returns a function that returns once n goroutines have called it.
func barrier(n int) func() {
	var wg sync.WaitGroup
	wg.Add(n)
	return func() { wg.Done(); wg.Wait() }
}

// Nothing else is submitted meanwhile, so a wake-up that is lost stays lost.
func TestAsManyCallbacksAsTheMaximumMeetAtABarrier(t *testing.T) {
	ways := map[string]func(a *arena, meet func()){
		"submitted apart": func(a *arena, meet func()) {
			var submitters []func()
			for range a.limit {
				submitters = append(submitters, func() { a.insist(pick(a.dice, routes), a.env(), meet) })
			}
			together(submitters...)
		},
		"of one Work": func(a *arena, meet func()) {
			w, err := work.New(func(*work.Instance, *work.Work) { meet() }, a.env())
			a.ok(err)
			a.ok(w.SubmitN(a.limit))
		},
		"of a Work that a departing callback submits": func(a *arena, meet func()) {
			env := a.env()
			w, err := work.New(func(*work.Instance, *work.Work) { meet() }, env)
			a.ok(err)
			a.insist(routes[0], env, func() { a.ok(w.SubmitN(a.limit)) })
		},
		"spawned": func(a *arena, meet func()) {
			a.ok(work.Submit(func(i *work.Instance) {
				for range a.limit - 1 {
					task.Spawn(i, asTask(meet))
				}
				meet()
			}, a.env()))
		},
		"while the maximum is raised": func(a *arena, meet func()) {
			if a.serial == nil {
				a.ok(a.pool.SetMaxWorkers(1))
				defer func() { a.ok(a.pool.SetMaxWorkers(a.limit)) }()
			}
			for range a.limit {
				a.insist(pick(a.dice, routes), a.env(), meet)
			}
		},
	}
	for name, submit := range ways {
		t.Run(name, func(t *testing.T) {
			race(t, 4, 3, func(a *arena) {
				for range 8 {
					submit(a, barrier(a.limit))
					a.ok(a.pool.Wait(t.Context()))
					a.dawdle()
				}
			})
		})
	}
}
