//go:build explore

package explore_test

import (
	"errors"
	"testing"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestExploreAWaitThatACancelEndsSeesItCounted(t *testing.T) {
	// Each submits one callback, and returns what cancels it.
	for name, submit := range map[string]func(*world) (cancel func()){
		"Future.Cancel": func(w *world) func() {
			f := task.Run(w.env, w.task)
			return func() { f.Cancel() }
		},
		"CancelPending": func(w *world) func() {
			w.ok(w.pool.Submit(w.body))
			return func() { must(w.pool.CancelPending()) }
		},
		"a cancelling wait": func(w *world) func() {
			o := w.newWork()
			w.ok(o.Submit())
			return func() { w.ok(o.WaitForCallbacks(ctx, true)) }
		},
		"Terminate": func(w *world) func() {
			task.Run(w.env, w.task)
			return func() { w.ok(w.root.Terminate(ctx)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachPool(t, 1, 500, func(w *world) {
				w.accepted++
				w.Together(submit(w), func() { w.ok(w.pool.Wait(ctx)); w.wantOnceOrCanceled() })
			})
		})
	}
}

func TestExploreNoChildStartsOnceTerminateHasEndedTheContext(t *testing.T) {
	for name, start := range map[string]func(*world, *work.Instance){
		"Spawn":  func(w *world, in *work.Instance) { task.Spawn(in, w.task) },
		"Attach": func(w *world, in *work.Instance) { task.Attach(in, func(*work.Instance) { w.body() }) },
	} {
		t.Run(name, func(t *testing.T) {
			eachPool(t, 1, 800, func(w *world) {
				started := make(chan struct{})
				parent := task.Run(w.env, func(in *work.Instance) (int, error) {
					close(started)
					start(w, in)
					<-in.Context().Done() // it keeps the only permit until then
					return 0, nil
				})
				<-started
				w.ok(w.root.Terminate(ctx))
				_, err := parent.Wait(ctx)
				w.Check(w.ran == 0 && (err == nil || errors.Is(err, pool.ErrCanceled)), "%d children ran, and the parent gave %v", w.ran, err)
			})
		})
	}
}
