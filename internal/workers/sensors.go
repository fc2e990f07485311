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
	// swapTrace exchanges t with the last trace on the caller's processor.
	swapTrace(t trace) trace
}

type process struct {
	// A sync.Pool that is always emptied before it is filled keeps one item for each processor. Where it
	// loses one, a hint is lost.
	traces sync.Pool
}

func (*process) now() time.Duration { return xsync.Now() }

func (*process) fake() bool { return xsync.IsFake(time.Now()) }

func (*process) load() load {
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return load{procs: runtime.GOMAXPROCS(0), running: int(samples[0].Value.Uint64()), runnable: int(samples[1].Value.Uint64())}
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
