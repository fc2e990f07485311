package main

import (
	"runtime"
	"sync"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/bytedance/gopkg/util/gopool"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"
	conc "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"
)

// Each peer is opened once and reused, through its cheapest call that takes a function.

func allPeers(l limit) []contender {
	return append(queueingPeers(l), blockingPeers(l)...)
}

// queueingPeers accept a function while all their workers are busy.
func queueingPeers(l limit) []contender {
	return []contender{channelPool(l), pondPool(l), goPool(l), workerPool(l)}
}

// blockingPeers have no queue: the producer waits for a worker.
func blockingPeers(l limit) []contender {
	return []contender{antsPool(l), antsMultiPool(l), concPool(l), limitedErrgroup(l)}
}

// defaultPeers are the package-level pools.
func defaultPeers() []contender {
	global := func(name string, bind func(job) submitter) contender {
		return contender{name, func(int) executor { return executor{bind: bind, close: nothing} }}
	}
	return []contender{
		global("ants", bindFunc(ants.Submit)),
		global("pond", bindGo(func(fn func()) { pond.Submit(fn) })),
		global("gopool", bindGo(gopool.Go)),
	}
}

// startChannelPool starts goroutines that run what is sent to the queue.
func startChannelPool(workers, room int, locked bool) (queue chan<- func(), stop func()) {
	functions := make(chan func(), room)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			if locked {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
			}
			for fn := range functions {
				fn()
			}
		})
	}
	return functions, func() {
		close(functions)
		running.Wait()
	}
}

func channelContender(name string, l limit, locked bool) contender {
	return contender{name, func(room int) executor {
		queue, stop := startChannelPool(l.workers(), room, locked)
		return executor{close: stop, submit: func(fn func()) { queue <- fn }, bind: func(j job) submitter {
			fn := j.plain()
			return func(int) { queue <- fn.next() }
		}}
	}}
}

func channelPool(l limit) contender   { return channelContender("channel", l, false) }
func lockedChannel(l limit) contender { return channelContender("locked channel", l, true) }

func pondPool(l limit, opts ...pond.Option) contender {
	return contender{"pond", func(int) executor {
		p := pond.NewPool(l.workers(), opts...)
		return funcExecutor(p.Go, p.StopAndWait) // Go makes no future, as Submit would
	}}
}

func goPool(l limit) contender {
	return contender{"gopool", func(int) executor {
		p := gopool.NewPool("bench", int32(l.workers()), gopool.NewConfig())
		return goExecutor(p.Go, nothing) // its workers end when the queue is empty
	}}
}

func workerPool(l limit) contender {
	return contender{"workerpool", func(int) executor {
		p := workerpool.New(l.workers())
		return funcExecutor(p.Do, p.StopWait)
	}}
}

func antsPool(l limit) contender {
	return contender{"ants", func(int) executor {
		p := must(ants.NewPool(l.workers()))
		return funcExecutor(p.Submit, p.Release)
	}}
}

// antsMultiPool is what ants advises for many submissions: several pools, in turn.
func antsMultiPool(l limit) contender {
	return contender{"ants MultiPool", func(int) executor {
		pools := min(perProc.workers(), l.workers())
		p := must(ants.NewMultiPool(pools, l.workers()/pools, ants.RoundRobin))
		return funcExecutor(p.Submit, func() { check(p.ReleaseTimeout(time.Minute)) })
	}}
}

func concPool(l limit) contender {
	return contender{"conc", func(int) executor {
		p := conc.New().WithMaxGoroutines(l.workers())
		return goExecutor(p.Go, p.Wait)
	}}
}

func limitedErrgroup(l limit) contender {
	return contender{"errgroup", func(int) executor {
		g := new(errgroup.Group)
		g.SetLimit(l.workers())
		submit := func(fn func()) { g.Go(func() error { fn(); return nil }) }
		return executor{submit: submit, close: func() { check(g.Wait()) }, bind: func(j job) submitter {
			fn := j.fallible()
			return func(int) { g.Go(fn.next()) }
		}}
	}}
}
