package work_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

// exitOn stands in for a real program's error handling.
func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A lane is a Work with a queue of functions. A Work has only one callback, so
// each submission stands for the next function in the queue.
type lane struct {
	work *work.Work

	mu    sync.Mutex
	queue []func()
}

func newLane(env environ.CallbackEnviron) *lane {
	l := new(lane)
	var err error
	l.work, err = work.New(func(*work.Instance, *work.Work) { l.next()() }, env) // CreateThreadpoolWork
	exitOn(err)
	return l
}

func (l *lane) submit(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, fn)
	exitOn(l.work.Submit()) // SubmitThreadpoolWork
}

func (l *lane) next() func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	return fn
}

// A prioritised serial pool, built as a Win32 program builds one: a pool of one
// thread, an environment, and a Work for each priority. Disposing of it discards
// what is pending. Package serialpool has all this ready made.
func Example_prioritisedSerialPool() {
	// CreateThreadpool, SetThreadpoolThreadMinimum and SetThreadpoolThreadMaximum.
	p, err := pool.New(pool.WithMinWorkers(1), pool.WithMaxWorkers(1), pool.WithPinnedThreads())
	exitOn(err)

	// The group lets one call cancel both Works. Cancelling them one by one would
	// leave the second running while the first is awaited.
	env := environ.CallbackEnviron{Pool: p, CleanupGroup: new(environ.CleanupGroup)}
	normal := newLane(env)
	env.Priority = priority.High // SetThreadpoolCallbackPriority: the first Work keeps its copy
	high := newLane(env)

	printing := func(s string) func() { return func() { fmt.Println(s) } }
	normal.submit(func() {
		// Nothing else can start while this occupies the only thread.
		normal.submit(printing("normal 1"))
		high.submit(printing("high 1"))
		normal.submit(printing("normal 2"))
		high.submit(printing("high 2"))
	})
	exitOn(env.CleanupGroup.Wait(context.Background()))

	// Dispose of the pool while one function is running and two are pending.
	running := make(chan struct{})
	exitOn(work.Submit(func(inst *work.Instance) {
		normal.submit(printing("pending, never runs"))
		high.submit(printing("pending, never runs"))
		close(running)
		<-inst.Context().Done()
	}, env))
	<-running
	exitOn(env.CleanupGroup.CloseMembers(context.Background(), true)) // CloseThreadpoolCleanupGroupMembers
	exitOn(p.Close())                                                 // CloseThreadpool
	fmt.Println("discarded:", p.Stats().Canceled)

	// Output:
	// high 1
	// high 2
	// normal 1
	// normal 2
	// discarded: 2
}

// One Work, submitted once for each chunk of a job. The submissions share one
// callback, so each call claims the next chunk for itself.
func Example_oneSubmissionPerChunk() {
	const size, chunkSize = 10_000, 1024
	const chunks = (size + chunkSize - 1) / chunkSize
	squares := make([]int, size)

	var claimed atomic.Int32
	w, err := work.New(func(*work.Instance, *work.Work) {
		start := int(claimed.Add(1)-1) * chunkSize // InterlockedIncrement
		for i := start; i < min(start+chunkSize, size); i++ {
			squares[i] = i * i
		}
	}, environ.CallbackEnviron{})
	exitOn(err)

	exitOn(w.SubmitN(chunks))                               // SubmitThreadpoolWork, in a loop
	exitOn(w.WaitForCallbacks(context.Background(), false)) // WaitForThreadpoolWorkCallbacks
	exitOn(w.Close())                                       // CloseThreadpoolWork

	fmt.Println(claimed.Load(), "chunks, ending in", squares[size-1])
	// Output: 10 chunks, ending in 99980001
}

// A debounce timer. Each Set replaces the schedule, so a burst of edits leads to
// one save, once they have stopped.
func Example_debounceTimer() {
	var mu sync.Mutex
	var text, saved string
	done := make(chan struct{})

	timer, err := work.NewTimer(func(*work.Instance, *work.Timer) { // CreateThreadpoolTimer
		mu.Lock()
		defer mu.Unlock()
		if saved != text { // an edit can come too late to prevent a callback
			saved = text
			fmt.Println("saved:", saved)
			close(done)
		}
	}, environ.CallbackEnviron{})
	exitOn(err)

	mu.Lock()
	for _, key := range "hello" {
		text += string(key)
		_, err := timer.Set(work.Schedule{After: 20 * time.Millisecond}) // SetThreadpoolTimer
		exitOn(err)
	}
	mu.Unlock()
	<-done

	// Close disarms the timer, and unlike in Win32 it may come before the wait.
	exitOn(timer.Close())                                      // CloseThreadpoolTimer
	exitOn(timer.WaitForCallbacks(context.Background(), true)) // WaitForThreadpoolTimerCallbacks

	// Output: saved: hello
}

// A wait that re-arms itself, as RegisterWaitForSingleObject's does. Re-arming
// last keeps its callbacks from overlapping.
func Example_rearmingWait() {
	changed := waitable.NewAutoResetEvent() // CreateEvent
	reloaded := make(chan int)

	var version int
	w, err := work.NewWait(func(_ *work.Instance, w *work.Wait, _ work.WaitResult) { // CreateThreadpoolWait
		version++
		reloaded <- version
		// A re-arm that races with Close loses, so no "stopping" flag is needed.
		if _, err := w.Set(changed, work.Infinite); !errors.Is(err, pool.ErrClosed) {
			exitOn(err)
		}
	}, environ.CallbackEnviron{})
	exitOn(err)
	_, err = w.Set(changed, work.Infinite) // SetThreadpoolWait
	exitOn(err)

	for range 3 {
		changed.Set() // SetEvent
		fmt.Println("reloaded version", <-reloaded)
	}

	exitOn(w.Close())                                      // CloseThreadpoolWait
	exitOn(w.WaitForCallbacks(context.Background(), true)) // WaitForThreadpoolWaitCallbacks

	// Output:
	// reloaded version 1
	// reloaded version 2
	// reloaded version 3
}

// An orderly shutdown. The first call on a cleanup group refuses new members, disarms the timers and waits, and
// gives the rest some time. The second discards what is queued, awaits what is running, and lets each member that
// is left free what it owns.
func Example_orderlyShutdown() {
	p, err := pool.New(pool.WithMaxWorkers(1))
	exitOn(err)
	var group environ.CleanupGroup // CreateThreadpoolCleanupGroup
	member := func(name string) environ.CallbackEnviron {
		return environ.CallbackEnviron{ // SetThreadpoolCallbackCleanupGroup
			Pool:         p,
			CleanupGroup: &group,
			OnCancel:     func() { fmt.Println("freed the", name) },
		}
	}

	started := make(chan struct{})
	upload, err := work.New(func(inst *work.Instance, _ *work.Work) {
		close(started)
		<-inst.Context().Done() // in Win32, an event of the program's own
		fmt.Println("upload interrupted")
	}, member("uploader"))
	exitOn(err)
	exitOn(upload.SubmitN(3))

	heartbeat, err := work.NewTimer(func(*work.Instance, *work.Timer) { fmt.Println("beat") }, member("heartbeat"))
	exitOn(err)
	_, err = heartbeat.Set(work.Schedule{After: time.Hour, Period: time.Hour})
	exitOn(err)

	<-started
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	fmt.Println(group.Shutdown(ctx))                       // CloseThreadpoolCleanupGroup
	exitOn(group.CloseMembers(context.Background(), true)) // CloseThreadpoolCleanupGroupMembers
	exitOn(p.Close())                                      // CloseThreadpool
	fmt.Println("uploads discarded:", p.Stats().Canceled)

	// Output:
	// context deadline exceeded
	// upload interrupted
	// freed the uploader
	// uploads discarded: 2
}
