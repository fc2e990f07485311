package task_test

import (
	"errors"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// leaves counts those of a binary tree, with a task for each right branch.
func leaves(depth int) body {
	return func(in *work.Instance) (int, error) {
		if depth == 0 {
			return 1, nil
		}
		right := task.Spawn(in, leaves(depth-1))
		a, errA := leaves(depth - 1)(in)
		b, errB := right.Join(in)
		return a + b, errors.Join(errA, errB)
	}
}

func TestRecursionFinishesOnAPoolOfAnySize(t *testing.T) {
	for _, n := range []int{1, 2, 8} {
		eachShape(t, n, func(t *testing.T, env settings) {
			wantValue(t, task.Run(env, leaves(11)), 1<<11)
			wantBooks(t, env, 1<<11, 0)
		})
	}
}

func spawnThree(in *work.Instance, log *testkit.Log) {
	for i := range 3 {
		task.Spawn(in, doing(log.Func(strconv.Itoa(i))))
	}
}

func TestTheOwnerTakesItsNewestTaskFirst(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var log testkit.Log
		inside(t, env, func(in *work.Instance) { spawnThree(in, &log) })
		wantBooks(t, env, 4, 0)
		log.Want(t, "2", "1", "0")
	})
}

func TestAThiefTakesTheOldestTaskFirst(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		var log testkit.Log
		freeThief := testkit.Hold(t, env.Pool)
		inside(t, env, func(in *work.Instance) {
			spawnThree(in, &log)
			freeThief()
			time.Sleep(time.Second)
			log.Want(t, "0", "1", "2")
		})
	})
}

func TestSpawnedTasksHaveTheirParentsPriority(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var log testkit.Log
		inside(t, env, func(in *work.Instance) {
			testkit.Is(t, env.Pool.SubmitPriority(priority.Low, log.Func("low")), nil)
			task.Spawn(in, doing(log.Func("spawned")))
			testkit.Is(t, env.Pool.SubmitPriority(priority.High, log.Func("high")), nil)
		})
		wantBooks(t, env, 4, 0)
		log.Want(t, "high", "spawned", "low")
	})
}

func TestSpawnedTasksNeverWaitBehindBlockedOnes(t *testing.T) {
	const n = 8
	eachShape(t, n, func(t *testing.T, env settings) {
		var barrier sync.WaitGroup
		barrier.Add(n)
		meet := func() { barrier.Done(); barrier.Wait() }
		inside(t, env, func(in *work.Instance) {
			for range n - 1 {
				task.Spawn(in, doing(meet))
			}
			meet()
		})
		wantBooks(t, env, n, 0)
	})
}

func TestJoinRunsOnlyTheJoinedTask(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var log testkit.Log
		inside(t, env, func(in *work.Instance) {
			f := task.Spawn(in, func(in *work.Instance) (int, error) {
				task.Attach(in, func(*work.Instance) { log.Add("its child") })
				return 0, errBoom
			})
			other := task.Spawn(in, never(t))
			testkit.Is(t, errOf(f.Join(in)), errBoom)
			log.Want(t, "its child")
			same(t, "Cancel", other.Cancel(), true)
			testkit.Is(t, errOf(other.Join(in)), pool.ErrCanceled)
		})
		wantBooks(t, env, 3, 1)
	})
}

func TestJoinKeepsToALimitedPoolsBound(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		view := limited(t, env, 1)
		release := testkit.Hold(t, view.Pool)
		f := task.Run(view, one)
		joiner := task.Run(env, f.Join)
		synctest.Wait()
		same(t, "resolved while its pool is full", resolved(f), false)
		release()
		wantValue(t, joiner, 1)
	})
}

func TestOfAnInlineTasksFailuresOnlyGoexitEndsTheJoiner(t *testing.T) {
	eachFailure(t, func(t *testing.T, env settings, fail func() error, want error) {
		var child *future
		survived := false
		wantError(t, task.Run(env, func(in *work.Instance) (int, error) {
			child = task.Spawn(in, func(*work.Instance) (int, error) { return 0, fail() })
			n, err := child.Join(in)
			survived = true
			return n, err
		}), want)
		wantError(t, child, want)
		same(t, "the joiner went on", survived, !errors.Is(want, pool.ErrGoexit))
		wantBooks(t, env, 2, 0)
	})
}

func TestSpawnedTasksOutliveAFailedParent(t *testing.T) {
	eachFailure(t, func(t *testing.T, env settings, fail func() error, want error) {
		var child *future
		wantError(t, task.Run(env, func(in *work.Instance) (int, error) {
			child = task.Spawn(in, one)
			return 0, fail()
		}), want)
		wantValue(t, child, 1)
	})
}

func TestAClosingPoolAcceptsOnlySpawnAndAttach(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var log testkit.Log
		inside(t, env, func(in *work.Instance) {
			testkit.Is(t, env.Pool.Close(), nil)
			wantError(t, task.Run(env, never(t)), pool.ErrClosed)
			task.Spawn(in, doing(log.Func("ran")))
			task.Attach(in, func(*work.Instance) { log.Add("ran") })
		})
		testkit.OK(t, env.Pool.Close())
		log.Want(t, "ran", "ran")
	})
}

func TestEveryWaitForAParentCoversItsAttachedDescendants(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var log testkit.Log
		parent := func(in *work.Instance) {
			task.Attach(in, func(in *work.Instance) {
				task.Attach(in, func(*work.Instance) { time.Sleep(time.Hour); log.Add("ran") })
			})
		}
		inside(t, env, parent)
		log.Want(t, "ran")
		env.CleanupGroup = new(environ.CleanupGroup)
		w, err := work.New(func(in *work.Instance, _ *work.Work) { parent(in) }, env)
		testkit.OK(t, err)
		testkit.OK(t, errors.Join(w.Submit(), w.WaitForCallbacks(t.Context(), false)))
		log.Want(t, "ran", "ran")
		testkit.OK(t, errors.Join(work.Submit(parent, env), env.CleanupGroup.Close()))
		log.Want(t, "ran", "ran", "ran")
	})
}

func TestCancelPendingSparesOnlyAttachedChildren(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var log testkit.Log
		inside(t, env, func(in *work.Instance) {
			f := task.Spawn(in, never(t))
			task.Attach(in, func(*work.Instance) { log.Add("attached") })
			discard(t, env, 1)
			wantError(t, f, pool.ErrCanceled)
		})
		log.Want(t, "attached")
		wantBooks(t, env, 2, 1)
	})
}

func TestAnAttachedChildFailsAParentThatHasNoError(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		family := func(child func(), own error) *future {
			return task.Run(env, func(in *work.Instance) (int, error) {
				task.Attach(in, func(*work.Instance) { child() })
				return 0, own
			})
		}
		wantError(t, family(func() { panic(errBoom) }, nil), errBoom)
		wantError(t, family(runtime.Goexit, nil), pool.ErrGoexit)
		wantError(t, family(runtime.Goexit, errBoom), errBoom)
	})
}

func TestAFullQueueStopsNeitherSpawnNorARunningLoop(t *testing.T) {
	env, calls := sized(t, 1, pool.WithQueueLimit(1)), 0
	testkit.OK(t, task.For(t.Context(), env, 20, func(int) error { calls++; _ = env.Pool.Submit(func() {}); return nil }))
	same(t, "calls", calls, 20)
	testkit.OK(t, env.Pool.Wait(t.Context()))
	inside(t, env, func(in *work.Instance) {
		testkit.Is(t, env.Pool.Submit(func() {}), nil)
		testkit.Is(t, errOf(leaves(4)(in)), nil)
	})
}

func TestSpawnPanicsOnceItsParentHasReturned(t *testing.T) {
	var stale *work.Instance
	inside(t, sized(t, 1), func(in *work.Instance) { stale = in })
	defer func() { same(t, "panicked", recover() != nil, true) }()
	task.Spawn(stale, never(t))
}

func TestAPoolWhoseOnlySpawnedTaskIsCancelledIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := sized(t, 1)
		env, result := limited(t, root, 1), make(chan error)
		inside(t, env, func(in *work.Instance) {
			child := task.Spawn(in, never(t))
			testkit.Is(t, root.Pool.SubmitPriority(priority.High, func() { child.Cancel(); result <- env.Pool.Close() }), nil)
		})
		testkit.OK(t, <-result)
	})
}

func TestAWaitForARunningChildIsNoDeadlockAfterTheMaximumIsLowered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := sized(t, 2)
		parent := task.Run(env, func(in *work.Instance) (int, error) {
			task.Attach(in, func(*work.Instance) { time.Sleep(time.Second) })
			return 1, nil
		})
		synctest.Wait()
		inside(t, env, func(*work.Instance) {
			testkit.Is(t, env.Pool.SetMaxWorkers(1), nil)
			wantValue(t, parent, 1)
		})
	})
}
