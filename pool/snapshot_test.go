package pool_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"reflect"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/throttle"
	"github.com/threadpool/threadpool/work/waitable"
)

func sleepAnHour() { time.Sleep(time.Hour) }

func wantAge(t *testing.T, c pool.Callback, truth time.Duration) {
	t.Helper()
	if c.Age > truth || c.Age < truth-200*time.Millisecond {
		t.Errorf("%s has an age of %v after %v", c.Func, c.Age, truth)
	}
}

func TestSnapshotSaysWhatIsRunningOldestFirst(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		meet(t, p, 2, runtime.Goexit)
		testkit.OK(t, p.SubmitPriority(priority.Low, sleepAnHour))
		time.Sleep(time.Minute)
		never := task.Run(environ.CallbackEnviron{Pool: plain(t, 1, pool.WithName("slow"))}, func(*work.Instance) (int, error) { sleepAnHour(); return 0, nil })
		testkit.OK(t, p.SubmitPriority(priority.High, func() { testkit.Must(never.Wait(context.Background())) }))
		time.Sleep(time.Second)

		running := p.Snapshot().Running
		if len(running) != 2 {
			t.Fatalf("running = %+v", running)
		}
		first, second := running[0], running[1]
		wantAge(t, first, time.Minute+time.Second)
		wantAge(t, second, time.Second)
		equal(t, "pools", []string{first.Pool, second.Pool}, []string{"images", "images"})
		equal(t, "priorities", []priority.Level{first.Priority, second.Priority}, []priority.Level{priority.Low, priority.High})
		equal(t, "waits", []string{first.WaitingFor, second.WaitingFor}, []string{"", `Future.Wait on pool "slow"`})
		if !strings.HasSuffix(first.Func, "pool_test.sleepAnHour") || !strings.HasPrefix(first.Stack, "time.Sleep\n") || !strings.Contains(first.Stack, "snapshot_test.go:") {
			t.Errorf("the first is %s, at:\n%s", first.Func, first.Stack)
		}
		drain(t, p)
		equal(t, "running at rest", len(p.Snapshot().Running), 0)
	}, pool.WithName("images"))
}

func TestAnAgeStartsAgainWithEachCallback(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		submit(t, p, 3, sleepAnHour)
		time.Sleep(time.Minute)
		for range 3 {
			wantAge(t, p.Snapshot().Running[0], time.Minute)
			time.Sleep(time.Hour)
		}
	})
}

func TestSnapshotNamesTheUsersOutermostFunctionAndEveryKindOfWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, slots := plain(t, 1), testkit.Must(throttle.New(1))
		env := environ.CallbackEnviron{Pool: p}
		slots.TryAcquire()
		task.Then(task.Run(env, func(*work.Instance) (int, error) { return 0, nil }), env, func(in *work.Instance, _ int, _ error) (int, error) {
			return task.Spawn(in, func(*work.Instance) (int, error) { return 0, slots.Acquire(context.Background()) }).Join(in)
		})
		synctest.Wait()
		c := p.Snapshot().Running[0]
		if !strings.HasSuffix(c.Func, "EveryKindOfWait.func1.2") || c.WaitingFor != "throttle.Semaphore.Acquire" {
			t.Errorf("%s waits in %q", c.Func, c.WaitingFor)
		}
		slots.Release()
	})
}

func TestSnapshotCountsWhatIsQueuedAndArmedBelow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := plain(t, 1)
		full := limit(t, root, 1)
		below, beside := limit(t, full, 2), limit(t, root, 1)
		release := testkit.Hold(t, full)
		for n, p := range map[int]*pool.Pool{1: root, 2: full, 4: below, 8: beside} {
			submit(t, p, n, nop)
		}
		env := environ.CallbackEnviron{Pool: below}
		timer := testkit.Must(work.NewTimer(func(*work.Instance, *work.Timer) {}, env))
		testkit.Must(timer.Set(work.Schedule{After: time.Second}))
		testkit.Must(timer.Set(work.Schedule{After: time.Minute}))
		for range 2 {
			testkit.Must(testkit.Must(work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) {}, env)).Set(waitable.NewAutoResetEvent(), time.Minute))
		}
		near, far := net.Pipe()
		reader := testkit.Must(work.NewIO(io.Reader(near), func(*work.Instance, *work.IO, work.Completion) {}, env))
		for range 3 {
			testkit.OK(t, reader.Read(make([]byte, 1), nil))
		}
		counts := func(p *pool.Pool) []int {
			s := p.Snapshot()
			return []int{int(s.Stats.QueuedNormal), int(s.QueuedInLimited), len(s.Running), s.Timers, s.Waits, s.Operations}
		}
		equal(t, "the root's", counts(root), []int{1, 14, 1, 1, 2, 3})
		equal(t, "the full pool's", counts(full), []int{2, 4, 1, 1, 2, 3})
		equal(t, "its sibling's", counts(beside), []int{8, 0, 0, 0, 0, 0})
		release()
		testkit.OK(t, far.Close())
		time.Sleep(time.Hour)
		equal(t, "at rest", counts(root), make([]int, 6))
	})
}

func TestSnapshotSaysWhyWorkersFailToStartUntilOneDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f faultyInit
		p := plain(t, 2, f.options()...)
		testkit.Hold(t, p)
		f.broken.Store(true)
		submit(t, p, 1, nop)
		time.Sleep(time.Second)
		equal(t, "the report has the error", strings.Contains(p.Snapshot().String(), "fail to start: boom"), true)
		f.broken.Store(false)
		time.Sleep(time.Second)
		equal(t, "the error afterwards", p.Snapshot().StartError, "")
	})
}

func TestTheReportFoldsLikeCallbacksAndSurvivesJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := plain(t, 500)
		testkit.Hold(t, p)
		for range 499 {
			time.Sleep(time.Second)
			submit(t, p, 1, sleepAnHour)
		}
		synctest.Wait()
		s := p.Snapshot()
		_, entries, _ := strings.Cut(s.String(), "\n\n")
		if first, rest, _ := strings.Cut(entries, "\n\n"); !strings.HasPrefix(first, "1 callback ") || !strings.HasPrefix(rest, "499 callbacks ") || strings.Contains(rest, "\n\n") {
			t.Errorf("the report is:\n%s", s)
		}
		var back pool.Snapshot
		testkit.OK(t, json.Unmarshal(testkit.Must(json.Marshal(s)), &back))
		equal(t, "the snapshot read back", back, s)
	})
}

func TestSnapshotShowsACallbackThatIsAMethodOfTheLibrarys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := task.Run(environ.CallbackEnviron{Pool: plain(t, 1)}, func(*work.Instance) (int, error) { sleepAnHour(); return 0, nil })
		p := plain(t, 1)
		task.Run(environ.CallbackEnviron{Pool: p}, slow.Join)
		synctest.Wait()
		if running := p.Snapshot().Running; len(running) != 1 || !strings.Contains(running[0].Func, "Join") {
			t.Errorf("running = %+v", running)
		}
	})
}

func TestTheDefaultPoolHasAgesInEachBubble(t *testing.T) {
	out, err := testkit.Subprocess(t, func() { // where no other test has used it
		for range 3 {
			synctest.Test(t, func(t *testing.T) {
				submit(t, pool.Default(), 1, sleepAnHour)
				time.Sleep(time.Minute)
				wantAge(t, pool.Default().Snapshot().Running[0], time.Minute)
				time.Sleep(time.Hour)
				meet(t, pool.Default(), 1, nop) // leaves the timer set
			})
		}
	})
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// descend calls then so many frames down.
//
//go:noinline
func descend(frames int, then func()) {
	if frames == 0 {
		then()
		return
	}
	descend(frames-1, then)
}

func sleepDeep()                           { descend(200, sleepAnHour) }
func deepCall() error                      { sleepDeep(); return nil }
func deepInstance(*work.Instance)          { sleepDeep() }
func deepTask(*work.Instance) (int, error) { sleepDeep(); return 0, nil }

func TestSnapshotNamesEachKindOfCallbackHoweverDeepItsStack(t *testing.T) {
	type env = environ.CallbackEnviron
	ctx := context.Background()
	for name, start := range map[string]func(env) (fn any){
		"Submit":      func(e env) any { _ = e.Pool.Submit(sleepDeep); return sleepDeep },
		"Call":        func(e env) any { go descend(200, func() { _ = e.Pool.Call(ctx, deepCall) }); return deepCall },
		"work.Submit": func(e env) any { _ = work.Submit(deepInstance, e); return deepInstance },
		"Work": func(e env) any {
			fn := func(*work.Instance, *work.Work) { sleepDeep() }
			_ = testkit.Must(work.New(fn, e)).Submit()
			return fn
		},
		"KeyedQueue": func(e env) any {
			fn := func(*work.Instance, int, int) { sleepDeep() }
			_ = testkit.Must(work.NewKeyedQueue(fn, e)).Submit(0, 0)
			return fn
		},
		"RunContext": func(e env) any { task.RunContext(slowContext{ctx}, e, deepTask); return deepTask },
		"Group": func(e env) any {
			fn := func(context.Context) error { return deepCall() }
			task.NewGroup(ctx, e).Go(fn)
			return fn
		},
		"For": func(e env) any {
			fn := func(int) error { return deepCall() }
			go func() { _ = task.For(ctx, e, 1, fn) }()
			return fn
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
				submit(t, p, 12, runtime.Goexit) // which deepens a pinned worker's stack
				want := runtime.FuncForPC(reflect.ValueOf(start(env{Pool: p})).Pointer()).Name()
				synctest.Wait()
				running := p.Snapshot().Running
				if len(running) != 1 || running[0].Func != want || !strings.HasPrefix(running[0].Stack, "time.Sleep\n") {
					t.Errorf("want %s, got %+v", want, running)
				}
			})
		})
	}
}

// slowContext could end, and never does.
type slowContext struct{ context.Context }

func (slowContext) Done() <-chan struct{} { return make(chan struct{}) }

func TestSnapshotNamesOnlyTheUsersFunctionsUnderAFlood(t *testing.T) {
	p := plain(t, 2)
	var flood func()
	flood = func() { _ = p.Submit(flood) } // until the pool closes
	submit(t, p, 100, flood)
	want := runtime.FuncForPC(reflect.ValueOf(flood).Pointer()).Name()
	for seen := 0; seen < 20; runtime.Gosched() {
		for _, c := range p.Snapshot().Running {
			equal(t, "the function", c.Func, want)
			seen++
		}
	}
}

func TestSnapshotShowsNoStackOfAnAncestor(t *testing.T) {
	t.Setenv("GODEBUG", "tracebackancestors=5") // for the subprocess
	out, err := testkit.Subprocess(t, func() {
		p, there, gate := plain(t, 1), make(chan struct{}), make(chan struct{})
		defer close(gate)
		var call func() error
		call = func() error {
			if p.Stats().Running == 0 {
				go func() { _ = p.Call(context.Background(), call) }()
			} else {
				close(there)
				stuckAt(gate)
			}
			return nil
		}
		_ = call()
		<-there
		c := p.Snapshot().Running[0]
		equal(t, "frames of its function", strings.Count(c.Stack, c.Func+"\n"), 1)
	})
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestSnapshotAllocatesNoMoreThanTwoGoroutineDumps(t *testing.T) {
	p, gate := plain(t, 1), make(chan struct{})
	defer close(gate)
	testkit.Hold(t, p)
	for range 4000 {
		go stuckAt(gate)
	}
	allocated := func(fn func()) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		fn()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	ours := allocated(func() { p.Snapshot() })
	if dump := allocated(func() { testkit.OK(t, pprof.Lookup("goroutine").WriteTo(io.Discard, 2)) }); ours > 2*dump {
		t.Errorf("a snapshot allocated %d bytes, and a dump %d", ours, dump)
	}
}
