package task_test

import (
	"context"
	"runtime"
	"testing"
	"weak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestAnEndedTaskKeepsNoFunction(t *testing.T) {
	env, busy := sized(t, 1), sized(t, 1)
	testkit.Hold(t, busy.Pool)
	stuck := task.Run(busy, one)
	cancelled := func(f *future) any { same(t, "Cancel", f.Cancel(), true); return f }
	for name, use := range map[string]func(fn func()) (keep any){
		"finished":  func(fn func()) any { return task.Run(env, doing(fn)) },
		"cancelled": func(fn func()) any { return cancelled(task.Run(busy, doing(fn))) },
		"cancelled sequel": func(fn func()) any {
			return cancelled(task.Then(stuck, env, func(*work.Instance, int, error) (int, error) { fn(); return 0, nil }))
		},
		"attached": func(fn func()) any {
			return task.Run(env, func(in *work.Instance) (int, error) {
				task.Attach(in, func(*work.Instance) { fn() })
				return 0, nil
			})
		},
		"group": func(fn func()) any {
			g := task.NewGroup(t.Context(), env)
			g.Go(func(context.Context) error { fn(); return nil })
			return g
		},
		"loop": func(fn func()) any { return task.For(t.Context(), env, 9, func(int) error { fn(); return nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			fn, wantCollected := testkit.Tracked(t)
			keep := use(fn)
			wantCollected()
			runtime.KeepAlive(keep)
		})
	}
}

// wantMostCollected allows for the few futures that wait for the next sweep.
func wantMostCollected(t *testing.T, refs []weak.Pointer[future]) {
	t.Helper()
	runtime.GC()
	alive := 0
	for _, ref := range refs {
		if ref.Value() != nil {
			alive++
		}
	}
	if alive > len(refs)/10 {
		t.Errorf("%d of %d futures are alive", alive, len(refs))
	}
}

func TestASlidingWindowOfSpawnsKeepsNoOldFutures(t *testing.T) {
	inside(t, sized(t, 1), func(in *work.Instance) {
		refs := make([]weak.Pointer[future], 5000)
		older := task.Spawn(in, one)
		for i := range refs {
			newer := task.Spawn(in, one)
			testkit.Is(t, errOf(older.Join(in)), nil)
			refs[i], older = weak.Make(older), newer
		}
		wantMostCollected(t, refs)
	})
}

func TestAChainKeepsNoOldLinks(t *testing.T) {
	env, refs := sized(t, 1), make([]weak.Pointer[future], 1000)
	f := task.Run(env, one)
	for i := range refs {
		refs[i], f = weak.Make(f), task.Then(f, env, increment)
	}
	wantValue(t, f, len(refs)+1)
	wantMostCollected(t, refs)
	runtime.KeepAlive(f)
}

func TestAPendingFutureKeepsNoCancelledSequels(t *testing.T) {
	env, refs := sized(t, 1), make([]weak.Pointer[future], 1000)
	testkit.Hold(t, env.Pool)
	head := task.Run(env, one)
	for i := range refs {
		sequel := task.Then(head, env, increment)
		same(t, "Cancel", sequel.Cancel(), true)
		refs[i] = weak.Make(sequel)
	}
	wantMostCollected(t, refs)
}

const many = 100_000

func TestCancelledTasksKeepNoMemoryWithoutAWorker(t *testing.T) {
	env := sized(t, 1)
	inside(t, env, func(in *work.Instance) {
		for _, start := range []func() *future{
			func() *future { return task.Run(env, one) },
			func() *future { return task.Spawn(in, one) },
		} {
			testkit.KeepsNoMemory(t, func() {
				start() // stays ahead of them all
				for last, i := start(), 0; i < many; i++ {
					next := start()
					same(t, "cancelled", last.Cancel(), true)
					last = next
				}
			})
		}
	})
}

func TestAGroupKeepsNothingOfItsFinishedFunctions(t *testing.T) {
	env, gate := sized(t, 2), make(chan struct{})
	g := task.NewGroup(t.Context(), env)
	g.Go(func(context.Context) error { <-gate; return nil })
	release := testkit.Hold(t, env.Pool)
	testkit.KeepsNoMemory(t, func() {
		for range many {
			g.Go(func(context.Context) error { return nil })
		}
		release()
	})
	close(gate)
	testkit.OK(t, g.Wait())
}

func TestADeepJoinLeavesNothingOnItsWorker(t *testing.T) {
	env := sized(t, 1, pool.WithMinWorkers(1))
	var down func(n int) body
	down = func(n int) body {
		return func(in *work.Instance) (int, error) {
			if n == 0 {
				return 1, nil
			}
			return task.Spawn(in, down(n-1)).Join(in)
		}
	}
	testkit.KeepsNoMemory(t, func() { wantValue(t, task.Run(env, down(20_000)), 1) })
}
