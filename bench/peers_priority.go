package main

import (
	"container/heap"
	"sync"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/priority"
)

// None of the peers has priorities, so these are the two pools that people write by hand to get them.

// A schedule gives the priority of each turn.
type schedule func(turn int) priority.Level

func (s schedule) ours(l limit) contender {
	return ourWay(l, func(env environ.CallbackEnviron, j job) submitter {
		p, fn := env.Pool, j.plain()
		return func(turn int) { check(p.SubmitPriority(s(turn), fn.next())) }
	})
}

func (s schedule) peers(l limit) []contender { return []contender{s.heapPool(l), s.threeChannels(l)} }

func (s schedule) bind(submit func(priority.Level, func())) func(job) submitter {
	return func(j job) submitter {
		fn := j.plain()
		return func(turn int) { submit(s(turn), fn.next()) }
	}
}

type ranked struct {
	level  priority.Level
	number uint64
	fn     func()
}

// rankedHeap is used through heap.Fix alone, so that no item is boxed.
type rankedHeap []ranked

func (h *rankedHeap) Len() int      { return len(*h) }
func (h *rankedHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (*rankedHeap) Push(any)        {}
func (*rankedHeap) Pop() any        { return nil }

func (h *rankedHeap) Less(i, j int) bool {
	a, b := &(*h)[i], &(*h)[j]
	return a.level > b.level || a.level == b.level && a.number < b.number
}

func (h *rankedHeap) push(r ranked) {
	*h = append(*h, r)
	heap.Fix(h, len(*h)-1)
}

func (h *rankedHeap) pop() func() {
	fn, last := (*h)[0].fn, len(*h)-1
	(*h)[0], (*h)[last] = (*h)[last], ranked{}
	*h = (*h)[:last]
	heap.Fix(h, 0)
	return fn
}

func (s schedule) heapPool(l limit) contender {
	return contender{"heap under a mutex", func(int) executor {
		var mu sync.Mutex
		var queue rankedHeap
		var submitted uint64
		var workers sync.WaitGroup
		closed, changed := false, sync.NewCond(&mu)
		next := func() func() {
			mu.Lock()
			defer mu.Unlock()
			for len(queue) == 0 {
				if closed {
					return nil
				}
				changed.Wait()
			}
			return queue.pop()
		}
		for range l.workers() {
			workers.Go(func() {
				for fn := next(); fn != nil; fn = next() {
					fn()
				}
			})
		}
		return executor{bind: s.bind(func(level priority.Level, fn func()) {
			mu.Lock()
			submitted++
			queue.push(ranked{level, submitted, fn})
			mu.Unlock()
			changed.Signal()
		}), close: func() {
			mu.Lock()
			closed = true
			mu.Unlock()
			changed.Broadcast()
			workers.Wait()
		}}
	}}
}

func (s schedule) threeChannels(l limit) contender {
	return contender{"three channels", func(room int) executor {
		queues := [...]chan func(){make(chan func(), room), make(chan func(), room), make(chan func(), room)}
		next := func() (fn func()) {
			for _, queue := range &queues {
				select {
				case fn = <-queue:
					return fn
				default:
				}
			}
			select {
			case fn = <-queues[0]:
			case fn = <-queues[1]:
			case fn = <-queues[2]:
			}
			return fn
		}
		var workers sync.WaitGroup
		for range l.workers() {
			workers.Go(func() {
				for fn := next(); fn != nil; fn = next() {
					fn()
				}
			})
		}
		return executor{
			bind:  s.bind(func(level priority.Level, fn func()) { queues[priority.High-level] <- fn }),
			close: func() { close(queues[2]); workers.Wait() },
		}
	}}
}
