package task_test

import (
	"context"
	"errors"
	"strings"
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

func TestAWaitThatGivesUpLeavesTheTaskAlone(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		f := task.Run(env, doing(func() { time.Sleep(time.Hour) }))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testkit.Is(t, errOf(f.Wait(ctx)), context.DeadlineExceeded)
		same(t, "Cancel once started", f.Cancel(), false)
		same(t, "resolved", resolved(f), false)
		<-f.Done()
		wantValue(t, f, 1)
		wantBooks(t, env, 1, 0)
	})
}

func TestAFailureResolvesTheFutureAndReachesItsSequel(t *testing.T) {
	eachFailure(t, func(t *testing.T, env settings, fail func() error, want error) {
		f := task.Run(env, func(*work.Instance) (int, error) { return 0, fail() })
		wantError(t, task.Then(f, env, increment), want)
		wantError(t, f, want)
		wantBooks(t, env, 2, 0)
	})
}

func TestTheHandlerAndTheFutureGetTheSamePanic(t *testing.T) {
	var handled *pool.PanicError
	env := sized(t, 1, pool.WithPanicHandler(func(p *pool.PanicError) { handled = p }))
	got, ok := errors.AsType[*pool.PanicError](errOf(task.Run(env, doing(func() { panic("boom") })).Wait(t.Context())))
	if !ok || got != handled || got.Value != "boom" {
		t.Errorf("the future has %v, and the handler %v", got, handled)
	}
}

func TestAnUnhandledPanicInAJoinedTaskCrashesTheProcess(t *testing.T) {
	out, err := testkit.Subprocess(t, func() {
		inside(t, sized(t, 1), func(in *work.Instance) {
			_, _ = task.Spawn(in, doing(func() { panic("kaboom") })).Join(in)
		})
	})
	if err == nil || !strings.Contains(out, "panic: kaboom") {
		t.Errorf("the process ended with %v:\n%s", err, out)
	}
}

func TestADiscardResolvesTheFutureWithoutAWorker(t *testing.T) {
	for name, drop := range map[string]func(*testing.T, *future, settings){
		"Cancel": func(t *testing.T, f *future, _ settings) { same(t, "Cancel", f.Cancel(), true) },
		"pool":   func(t *testing.T, _ *future, env settings) { discard(t, env, 1) },
		"group": func(t *testing.T, _ *future, env settings) {
			testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				hooks := 0
				env.CleanupGroup, env.OnCancel = new(environ.CleanupGroup), func() { hooks++ }
				release := testkit.Hold(t, env.Pool)
				f := task.Run(env, never(t))
				drop(t, f, env)
				wantError(t, f, pool.ErrCanceled)
				same(t, "a second Cancel", f.Cancel(), false)
				same(t, "OnCancel ran", hooks == 1, name == "group")
				release()
				wantBooks(t, env, 1, 1)
			})
		})
	}
}

// refusing returns environments that accept nothing, by the error that each gives.
func refusing(t *testing.T) map[*settings]error {
	t.Helper()
	closed, full, group := sized(t, 1), sized(t, 1, pool.WithQueueLimit(1)), new(environ.CleanupGroup)
	testkit.OK(t, errors.Join(closed.Pool.Close(), group.Close()))
	testkit.Hold(t, full.Pool)
	testkit.OK(t, full.Pool.Submit(func() {}))
	return map[*settings]error{
		&closed: pool.ErrClosed, &full: pool.ErrQueueFull,
		{CleanupGroup: group}: pool.ErrClosed, {Priority: 7}: pool.ErrInvalid,
	}
}

func TestARefusalIsTheOutcome(t *testing.T) {
	done := task.Run(sized(t, 1), one)
	wantValue(t, done, 1)
	for env, want := range refusing(t) {
		f := task.Run(*env, never(t))
		same(t, "Cancel", f.Cancel(), false)
		wantError(t, f, want)
		if errors.Is(want, pool.ErrQueueFull) {
			continue // the rest wait for room, or need none
		}
		wantError(t, task.Then(done, *env, increment), want)
		wantError(t, task.RunContext(t.Context(), *env, never(t)), want)
		wantResults(t, task.Map(t.Context(), *env, naturals(3, new(int)), 2, identity), 0, want)
		testkit.Is(t, task.For(t.Context(), *env, 3, func(int) error { return errBoom }), want)
		g := task.NewGroup(t.Context(), *env)
		g.Go(func(context.Context) error { return errBoom })
		testkit.Is(t, g.Wait(), want)
	}
}

func TestBadArgumentsAreInvalid(t *testing.T) {
	var noContext context.Context
	env := sized(t, 1)
	f, g := task.Run(env, one), task.NewGroup(t.Context(), env)
	g.Go(nil)
	wantError(t, task.Run[int](env, nil), pool.ErrInvalid)
	wantError(t, task.Then(nil, env, increment), pool.ErrInvalid)
	wantError(t, task.Then[int, int](f, env, nil), pool.ErrInvalid)
	for _, err := range []error{
		errOf(f.Wait(noContext)), g.Wait(), task.NewGroup(noContext, env).Wait(),
		task.For(t.Context(), env, 1, nil),
		task.For(t.Context(), env, -1, func(int) error { return nil }),
		task.For(noContext, env, 1, func(int) error { return nil }),
	} {
		testkit.Is(t, err, pool.ErrInvalid)
	}
	inside(t, env, func(in *work.Instance) {
		testkit.Is(t, errOf(task.Spawn[int](in, nil).Join(in)), pool.ErrInvalid)
		defer func() { same(t, "Attach's panic", recover(), any("task.Attach: nil callback")) }()
		task.Attach(in, nil)
	})
}

func TestTasksStartInPriorityOrder(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var log testkit.Log
		release := testkit.Hold(t, env.Pool)
		for _, env.Priority = range []priority.Level{priority.Low, priority.Normal, priority.High} {
			task.Run(env, doing(log.Func(env.Priority.String())))
		}
		release()
		testkit.OK(t, env.Pool.Close())
		log.Want(t, priority.High.String(), priority.Normal.String(), priority.Low.String())
	})
}

func TestWaitingForOneselfIsRefused(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		self := make(chan *future, 1)
		f := task.Run(env, func(in *work.Instance) (int, error) {
			me, behind := <-self, task.Run(env, one)
			wantError(t, me, pool.ErrDeadlock)
			wantError(t, behind, pool.ErrDeadlock)
			testkit.Is(t, errOf(me.Join(in)), pool.ErrDeadlock)
			testkit.Is(t, errOf(task.Then(me, env, increment).Join(in)), pool.ErrDeadlock)
			task.Attach(in, func(in *work.Instance) { testkit.Is(t, errOf(me.Join(in)), pool.ErrDeadlock) })
			return behind.Join(in)
		})
		self <- f
		wantValue(t, f, 1)
	})
}

func chain(f *future, env settings, links int) *future {
	for range links {
		f = task.Then(f, env, increment)
	}
	return f
}

func TestALongChainResolves(t *testing.T) {
	const links = 10_000
	env, other := sized(t, 1), sized(t, 1)
	release := testkit.Hold(t, env.Pool)
	head := task.Run(env, one)
	run, refused := chain(head, env, links), chain(head, other, links)
	testkit.OK(t, other.Pool.Close())
	release()
	wantValue(t, run, links+1)
	wantError(t, refused, pool.ErrClosed)
	wantValue(t, task.Run(env, func(in *work.Instance) (int, error) {
		return chain(task.Spawn(in, one), env, links).Join(in)
	}), links+1)
}

func TestCancellingALinkSparesWhatItFollows(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		head := task.Run(env, doing(func() { time.Sleep(time.Hour) }))
		synctest.Wait() // or the joiner might run it
		link := task.Then(head, env, increment)
		tail := task.Then(link, env, increment)
		joiner := task.Run(env, link.Join)
		synctest.Wait()
		same(t, "Cancel", link.Cancel(), true)
		wantError(t, joiner, pool.ErrCanceled)
		wantError(t, tail, pool.ErrCanceled)
		same(t, "the head is resolved", resolved(head), false)
		wantValue(t, head, 1)
		wantBooks(t, env, 3, 1)
	})
}

func TestThenBringsAResultToASerialPool(t *testing.T) {
	ui, err := serialpool.New()
	testkit.OK(t, err)
	defer func() { testkit.OK(t, ui.Close()) }()
	env := sized(t, 2)
	show := func() *future {
		head := task.Run(env, doing(func() { same(t, "the head is on the thread", ui.OnThread(), false) }))
		return task.Then(head, ui.Environ(priority.High), func(in *work.Instance, n int, err error) (int, error) {
			same(t, "the sequel is on the thread", ui.OnThread(), true)
			return increment(in, n, err)
		})
	}
	for range 100 {
		wantValue(t, show(), 2)
		for _, joiner := range []settings{env, ui.Environ(priority.Normal)} {
			wantValue(t, task.Run(joiner, func(in *work.Instance) (int, error) { return show().Join(in) }), 2)
		}
	}
}

func TestACancellingGroupCloseDiscardsAHeldSequel(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		head := task.Run(env, doing(func() { time.Sleep(time.Hour) }))
		env.CleanupGroup = new(environ.CleanupGroup)
		sequel := task.Then(head, env, increment)
		testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
		wantError(t, sequel, pool.ErrCanceled)
		same(t, "the head is resolved", resolved(head), false)
	})
}

func TestAJoinerFollowsAChainThatIsCutWhileItWaits(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		head := task.Run(sized(t, 1), doing(func() { time.Sleep(time.Hour) }))
		synctest.Wait() // or the joiner might run it
		link := task.Then(head, env, increment)
		joiner := task.Run(env, task.Then(link, env, increment).Join)
		synctest.Wait()
		same(t, "Cancel", link.Cancel(), true)
		wantError(t, joiner, pool.ErrCanceled)
		same(t, "the joiner waited for the head", resolved(head), false)
	})
}
