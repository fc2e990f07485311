package environ_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a pool, a group, and a log of what the group's members did.
type fixture struct {
	testkit.Log
	t     *testing.T
	pool  *pool.Pool
	group environ.CleanupGroup
}

// withGroup runs the test on a fake clock, where a sleep orders events exactly.
func withGroup(t *testing.T, workers int, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(t, &fixture{t: t, pool: testkit.Pool(t, pool.WithMaxWorkers(workers))})
	})
}

// env is the environment of a member whose OnCancel logs "cancel <name>".
func (f *fixture) env(name string) environ.CallbackEnviron {
	return environ.CallbackEnviron{Pool: f.pool, CleanupGroup: &f.group, OnCancel: f.Func("cancel " + name)}
}

// slow returns a function that logs the name after d.
func (f *fixture) slow(name string, d time.Duration) func() {
	return func() {
		time.Sleep(d)
		f.Add(name)
	}
}

// work creates a Work, submits it n times and lets it start.
func (f *fixture) work(env environ.CallbackEnviron, n int, fn func()) *work.Work {
	f.t.Helper()
	w, err := work.New(func(*work.Instance, *work.Work) { fn() }, env)
	testkit.OK(f.t, err)
	testkit.OK(f.t, w.SubmitN(n))
	synctest.Wait()
	return w
}

// simple submits a simple callback and lets it start.
func (f *fixture) simple(env environ.CallbackEnviron, fn func()) {
	f.t.Helper()
	testkit.OK(f.t, submit(env, fn))
	synctest.Wait()
}

func (f *fixture) closeMembers(cancelPending bool) {
	f.t.Helper()
	testkit.OK(f.t, f.group.CloseMembers(f.t.Context(), cancelPending))
}

func submit(env environ.CallbackEnviron, fn func()) error {
	return work.Submit(func(*work.Instance) { fn() }, env)
}

func TestWaitAwaitsMembersAndClosesNothing(t *testing.T) {
	withGroup(t, 4, func(t *testing.T, f *fixture) {
		testkit.OK(t, f.group.Wait(t.Context()))
		testkit.Hold(t, f.pool) // an outsider is not awaited
		w := f.work(f.env("work"), 1, f.slow("work", time.Second))
		f.simple(f.env("simple"), f.slow("simple", time.Minute))
		testkit.OK(t, f.group.Wait(t.Context()))
		f.Want(t, "work", "simple")
		testkit.OK(t, w.Submit())
		testkit.OK(t, f.group.Wait(t.Context()))
		f.Want(t, "work", "simple", "work")
	})
}

func TestCloseWithoutCancelRunsWhatIsQueuedInEveryPool(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, f *fixture) {
		w := f.work(f.env("work"), 2, f.slow("work", time.Second))
		f.simple(f.env("simple"), f.Func("simple"))
		elsewhere := f.env("elsewhere")
		elsewhere.Pool = testkit.Pool(t)
		f.simple(elsewhere, f.slow("elsewhere", time.Minute))
		f.closeMembers(false)
		f.Want(t, "work", "work", "simple", "elsewhere")
		testkit.Is(t, w.Submit(), pool.ErrClosed)
	})
}

func TestCancelNeedsNoWorkerAndSparesOutsiders(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, f *fixture) {
		release := testkit.Hold(t, f.pool)
		f.work(f.env("queued"), 3, f.Func("queued"))
		f.simple(f.env("simple"), f.Func("simple"))
		f.work(f.env("idle"), 0, f.Func("idle"))
		f.work(environ.CallbackEnviron{Pool: f.pool, CleanupGroup: &f.group}, 1, f.Func("no OnCancel"))
		f.work(environ.CallbackEnviron{Pool: f.pool, OnCancel: f.Func("cancel outsider")}, 1, f.Func("outsider"))
		f.closeMembers(true)
		f.closeMembers(true)
		release()
		testkit.OK(t, f.pool.Wait(t.Context()))
		f.Want(t, "cancel queued", "cancel simple", "cancel idle", "outsider")
		if s := f.pool.Stats(); s.Canceled != 5 || s.Completed != 2 || s.Submitted != 7 {
			t.Errorf("stats = %+v, want 5 cancelled and 2 completed", s)
		}
	})
}

func TestCancelDiscardsAllThenAwaitsEachMemberInTurn(t *testing.T) {
	withGroup(t, 2, func(t *testing.T, f *fixture) {
		f.work(f.env("a"), 1, f.slow("a", 2*time.Second))
		f.work(f.env("b"), 1, f.slow("b", time.Second))
		f.work(f.env("c"), 1, f.Func("c")) // would start when b ends
		f.closeMembers(true)
		f.Want(t, "b", "a", "cancel a", "cancel b", "cancel c")
	})
}

func TestOnlyUnreleasedMembersGetOnCancel(t *testing.T) {
	for name, c := range map[string]struct {
		join func(*fixture, environ.CallbackEnviron)
		want []string
	}{
		"finished Work": {func(f *fixture, env environ.CallbackEnviron) {
			f.work(env, 1, f.Func("ran"))
		}, []string{"ran", "cancel it"}},
		"finished simple callback": {func(f *fixture, env environ.CallbackEnviron) {
			f.simple(env, f.Func("ran"))
		}, []string{"ran"}},
		"running simple callback": {func(f *fixture, env environ.CallbackEnviron) {
			f.simple(env, f.slow("ran", time.Second))
		}, []string{"ran"}},
		"simple callback that the pool discarded": {func(f *fixture, env environ.CallbackEnviron) {
			testkit.Hold(f.t, f.pool)
			f.simple(env, f.Func("ran"))
			_, err := f.pool.CancelPending()
			testkit.OK(f.t, err)
		}, nil},
		"closed Work with a backlog": {func(f *fixture, env environ.CallbackEnviron) {
			testkit.OK(f.t, f.work(env, 3, f.slow("ran", time.Second)).Close())
		}, []string{"ran"}},
		"Work that closes itself meanwhile": {func(f *fixture, env environ.CallbackEnviron) {
			self := make(chan *work.Work, 1)
			self <- f.work(env, 1, func() {
				f.slow("ran", time.Second)()
				testkit.Is(f.t, (<-self).Close(), nil)
			})
		}, []string{"ran"}},
	} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 1, func(t *testing.T, f *fixture) {
				c.join(f, f.env("it"))
				f.closeMembers(true)
				f.Want(t, c.want...)
				time.Sleep(time.Hour)
				f.Want(t, c.want...)
			})
		})
	}
}

func TestOnCancelRunsOnTheCallerAndMayUseTheGroup(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, f *fixture) {
		env := f.env("")
		var w *work.Work
		env.OnCancel = func() {
			testkit.Is(t, w.Close(), nil)
			testkit.Is(t, submit(f.env("new"), f.Func("new")), nil)
			panic("from OnCancel")
		}
		w = f.work(env, 0, func() {})
		func() {
			defer func() { f.slow(fmt.Sprint(recover()), time.Second)() }()
			f.closeMembers(true)
		}()
		f.closeMembers(true)
		f.Want(t, "new", "from OnCancel")
	})
}

func TestMemberCreatedDuringACloseIsLeftForTheNext(t *testing.T) {
	withGroup(t, 2, func(t *testing.T, f *fixture) {
		var late *work.Work
		f.simple(f.env("parent"), func() {
			time.Sleep(time.Second)
			var err error
			late, err = work.New(func(*work.Instance, *work.Work) { f.slow("late", time.Second)() }, f.env("late"))
			testkit.Is(t, err, nil)
		})
		f.closeMembers(true)
		f.Want(t)
		testkit.OK(t, late.Submit())
		synctest.Wait()
		f.closeMembers(true)
		f.Want(t, "late", "cancel late")
	})
}

func TestCloseIsFinalAndCancelsNothing(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, f *fixture) {
		f.work(f.env("work"), 2, func() {
			f.slow("work", time.Second)()
			testkit.Is(t, submit(f.env("late"), f.Func("late")), pool.ErrClosed)
		})
		testkit.OK(t, f.group.Close())
		f.Want(t, "work", "work")
		testkit.OK(t, f.group.Close())
		testkit.OK(t, f.group.Wait(t.Context()))
		f.closeMembers(true)
		testkit.Is(t, submit(f.env("late"), f.Func("late")), pool.ErrClosed)
		f.Want(t, "work", "work")
	})
}

func TestAbandonedCloseIsFinishedByTheNext(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, f *fixture) {
		w := f.work(f.env("work"), 2, f.slow("work", time.Hour))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testkit.Is(t, f.group.CloseMembers(ctx, true), context.DeadlineExceeded)
		testkit.Is(t, f.group.Wait(ctx), context.DeadlineExceeded)
		testkit.Is(t, w.Submit(), pool.ErrClosed)
		f.Want(t)
		f.closeMembers(true)
		f.Want(t, "work", "cancel work")
	})
}

func TestConcurrentClosesAllAwaitAndCancelOnce(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, f *fixture) {
		var ended atomic.Bool
		f.work(f.env("work"), 1, func() { time.Sleep(time.Second); ended.Store(true) })
		var closers sync.WaitGroup
		for range 3 {
			closers.Go(func() {
				if err := f.group.CloseMembers(t.Context(), true); err != nil || !ended.Load() {
					t.Errorf("CloseMembers = %v, with the callback ended: %t", err, ended.Load())
				}
			})
		}
		closers.Wait()
		f.Want(t, "cancel work")
	})
}

func TestWaitsThatCouldNeverEndAreDeadlocksThatChangeNothing(t *testing.T) {
	waits := map[string]func(context.Context, *environ.CleanupGroup) error{
		"Wait":         func(ctx context.Context, g *environ.CleanupGroup) error { return g.Wait(ctx) },
		"CloseMembers": func(ctx context.Context, g *environ.CleanupGroup) error { return g.CloseMembers(ctx, false) },
		"Close":        func(_ context.Context, g *environ.CleanupGroup) error { return g.Close() },
		"cancel":       func(ctx context.Context, g *environ.CleanupGroup) error { return g.CloseMembers(ctx, true) },
	}
	for name, wait := range waits {
		for _, caller := range []string{"Work", "simple callback", "outsider ahead in line"} {
			t.Run(name+" from "+caller, func(t *testing.T) {
				withGroup(t, 1, func(t *testing.T, f *fixture) {
					var got error
					call := func() { time.Sleep(time.Second); got = wait(t.Context(), &f.group) }
					switch caller {
					case "Work":
						f.work(f.env("caller"), 1, call)
					case "simple callback":
						f.simple(f.env("caller"), call)
					default:
						testkit.OK(t, f.pool.Submit(call))
					}
					w := f.work(f.env("member"), 1, f.Func("member"))
					testkit.OK(t, f.pool.Wait(t.Context()))
					if name == "cancel" && caller == "outsider ahead in line" { // needs no worker
						testkit.OK(t, got)
						f.Want(t, "cancel member")
						return
					}
					testkit.Is(t, got, pool.ErrDeadlock)
					testkit.OK(t, w.Submit())
					f.simple(f.env("new"), f.Func("new"))
					f.Want(t, "member", "member", "new")
				})
			})
		}
	}
}

func TestEachSimpleCallbackRunsOrIsCancelledWhateverRaces(t *testing.T) {
	const submitters, each = 3, 3000
	p := testkit.Pool(t, pool.WithMaxWorkers(2))
	var group environ.CleanupGroup
	var outcomes [submitters][each]atomic.Int32
	var all sync.WaitGroup
	for s := range submitters {
		all.Go(func() {
			for i := range each {
				count := func() { outcomes[s][i].Add(1) }
				testkit.Is(t, submit(environ.CallbackEnviron{Pool: p, CleanupGroup: &group, OnCancel: count}, count), nil)
				if i%10 == s {
					testkit.Is(t, group.CloseMembers(t.Context(), true), nil)
				}
			}
		})
	}
	all.Wait()
	testkit.OK(t, group.Close())
	for s := range submitters {
		for i := range each {
			if n := outcomes[s][i].Load(); n != 1 {
				t.Fatalf("callback %d of submitter %d had %d outcomes, want 1", i, s, n)
			}
		}
	}
}

func TestNoMemberSlipsPastAClose(t *testing.T) {
	p := testkit.Pool(t, pool.WithMaxWorkers(2))
	for round := range 300 {
		var group environ.CleanupGroup
		var accepted, ran atomic.Int32
		var joiner sync.WaitGroup
		joiner.Go(func() {
			for submit(environ.CallbackEnviron{Pool: p, CleanupGroup: &group}, func() { ran.Add(1) }) == nil {
				accepted.Add(1)
				runtime.Gosched()
			}
		})
		for range round % 10 {
			runtime.Gosched()
		}
		testkit.OK(t, group.Close())
		atClose := ran.Load()
		joiner.Wait()
		if atClose != accepted.Load() {
			t.Fatalf("%d callbacks had run when Close returned, of %d accepted", atClose, accepted.Load())
		}
	}
}

func TestWaitNoticesADeadlockThatArisesWhileItWaits(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, f *fixture) {
		elsewhere := f.env("elsewhere")
		elsewhere.Pool = testkit.Pool(t)
		next := make(chan *work.Work)
		f.work(elsewhere, 1, func() { testkit.Is(t, (<-next).Submit(), nil) })
		behind := f.work(f.env("behind"), 0, f.Func("behind"))

		result := make(chan error)
		f.simple(environ.CallbackEnviron{Pool: f.pool}, func() { result <- f.group.Wait(t.Context()) })
		next <- behind
		testkit.Is(t, <-result, pool.ErrDeadlock)
		testkit.OK(t, f.group.Wait(t.Context()))
		f.Want(t, "behind")
	})
}
