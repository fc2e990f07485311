package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/priority"
)

// urgentRows measure how long an urgent function waits behind a backlog.
func urgentRows() []row {
	urgent := schedule(func(turn int) priority.Level {
		if turn == urgentTurn {
			return priority.High
		}
		return priority.Low
	})
	var rows []row
	for _, p := range []float64{50, 99} {
		rows = append(rows, row{
			name:  fmt.Sprintf("Urgent function behind a million, p%g delay", p),
			sides: urgentDelay(p).on(urgent.ours(perProc), urgent.peers(perProc)...), size: 1_000_000,
		})
	}
	return rows
}

const urgentTurn = 1

// urgentDelay queues a backlog, lets the workers start on it, and sends a stream
// of urgent functions that is over long before the backlog is.
func urgentDelay(p float64) load {
	const backlogPerProbe, gap = 2000, 4 * time.Microsecond
	return func(t *trial, c contender) {
		delays := make([]float64, t.size/backlogPerProbe+1)
		e := c.open(t.size + len(delays) + 1)
		defer e.close()
		var start time.Time
		var pending sync.WaitGroup
		sent, probes := make([]time.Duration, len(delays)), make([]submitter, len(delays))
		for i := range probes {
			probes[i] = e.bind(t.job(func() {
				delays[i] = float64(time.Since(start) - sent[i])
				pending.Done()
			}))
		}
		pending.Add(len(probes))

		gapSteps := stepsIn(gap)
		var moving atomic.Bool
		release := holdWorkers(e, perProc)
		e.bind(job{run: func() { moving.Store(true) }})(0)
		queueBacklog(t, e)
		runtime.GC()
		release()

		// Sleeping would give this core to a worker until the backlog is gone. So the
		// sender spins; or, if it has the only P, sends everything at once.
		paced := runtime.GOMAXPROCS(0) > 1
		for paced && !moving.Load() {
			compute(1)
		}
		start = time.Now()
		for i, probe := range probes {
			sent[i] = time.Since(start)
			probe(urgentTurn)
			if paced {
				compute(gapSteps)
			}
		}
		pending.Wait()
		marker(e)()
		t.awaitStragglers()
		t.figure = percentile(delays, p)
	}
}

// holdWorkers occupies all of e's workers until release is called.
func holdWorkers(e executor, l limit) (release func()) {
	held, gate := make(chan struct{}), make(chan struct{})
	hold := e.bind(job{run: func() {
		held <- struct{}{}
		<-gate
	}})
	for range l.workers() {
		hold(0)
		<-held
	}
	return func() { close(gate) }
}

func queueBacklog(t *trial, e executor) {
	submit := e.bind(t.tinyJob())
	t.expect(t.size)
	for range t.size {
		submit(0)
	}
}
