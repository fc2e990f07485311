package workers

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// sensors are how a group observes the process. Tests have their own.
type sensors interface {
	now() time.Duration
	// fake reports whether the caller is in a synctest bubble. The clock there stands still while anything
	// runs, so nothing can be learnt from it, and every callback is taken to block.
	fake() bool
	load() load
	// used returns the processor time of the whole process so far, or 0 if the system does not say.
	used() time.Duration
	// swapTrace exchanges t with the last trace on the caller's processor.
	swapTrace(t trace) trace
}

// process is the sensors of the real process.
type process struct {
	// A sync.Pool that is always emptied before it is filled keeps one item for each processor. Where it
	// loses one, a hint is lost.
	traces sync.Pool
}

func (*process) now() time.Duration { return xsync.Now() }

func (*process) fake() bool { return xsync.IsFake(time.Now()) }

func (*process) load() load {
	samples := []metrics.Sample{
		{Name: "/sched/gomaxprocs:threads"},
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
		{Name: "/sched/goroutines/not-in-go:goroutines"},
	}
	metrics.Read(samples)
	value := func(i int) int { return int(samples[i].Value.Uint64()) }
	return load{procs: value(0), cores: runtime.NumCPU(), running: value(1), runnable: value(2), outside: value(3)}
}

func (p *process) swapTrace(t trace) (previous trace) {
	slot, _ := p.traces.Get().(*trace)
	if slot == nil {
		slot = new(trace)
	}
	previous, *slot = *slot, t
	p.traces.Put(slot)
	return previous
}
