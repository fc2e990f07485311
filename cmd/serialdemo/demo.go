package main

import (
	"context"
	"errors"
	"io"
	"runtime"
	"runtime/trace"
	"sync"
	"time"

	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
)

// pinnedPool is what a serial pool shares with a pool of several pinned workers.
type pinnedPool interface {
	SubmitPriority(priority.Level, func()) error
	Wait(context.Context) error
	CancelPending() (int, error)
	Close() error
}

func newPinnedPool(workers int) (pinnedPool, error) {
	name := pool.WithName("serialdemo")
	if workers == 1 {
		return serialpool.New(name)
	}
	return pool.New(name, pool.WithPinnedThreads(), pool.WithMinWorkers(workers), pool.WithMaxWorkers(workers))
}

// demonstrate runs the experiment and reports on it. If ctx cuts it short, it
// still reports, and then returns ctx's error.
func demonstrate(ctx context.Context, cfg config, out io.Writer) (err error) {
	p, err := newPinnedPool(cfg.workers)
	if err != nil {
		return usagef("-workers %d: %w", cfg.workers, err)
	}
	stopTrace, err := startTrace(cfg.traceFile)
	if err != nil {
		return errors.Join(err, p.Close())
	}
	log := &journal{out: out}
	canceled, err := play(ctx, cfg, p, log)
	if err := errors.Join(err, p.Close(), stopTrace()); err != nil {
		return err
	}

	if cfg.timeline {
		log.print(timeline(log.spans))
	}
	if ctx.Err() != nil {
		log.print(interruption(len(log.spans), canceled))
	} else {
		log.print(conclusion(log.spans, cfg.live))
	}
	if log.err != nil {
		return log.err
	}
	return ctx.Err()
}

// play queues the callbacks and waits for them. If ctx ends first, it cancels
// those that have not started and returns their number.
func play(ctx context.Context, cfg config, p pinnedPool, log *journal) (canceled int, err error) {
	// Sleepers must not wake on ctx itself: their workers would race through
	// the queue before it was cancelled.
	wake := make(chan struct{})
	defer close(wake)

	err = queue(cfg, p, func(level priority.Level) {
		defer trace.StartRegion(ctx, level.String()).End()
		end := log.begin(level, osthread.ID())
		defer end()
		if cfg.sleep > 0 {
			select {
			case <-time.After(cfg.sleep):
			case <-wake:
			}
		}
	})
	if err != nil {
		return 0, err
	}
	if err := p.Wait(ctx); !errors.Is(err, context.Canceled) {
		return 0, err
	}
	return p.CancelPending()
}

// queue submits cfg.n callbacks at each level, alternately. Unless cfg.live is
// set, every worker is kept busy until the last one is in.
func queue(cfg config, p pinnedPool, callback func(priority.Level)) error {
	if !cfg.live {
		release := make(chan struct{})
		defer close(release)
		if err := hold(p, cfg.workers, release); err != nil {
			return err
		}
	}
	for range cfg.n {
		for _, level := range cfg.levels() {
			if err := p.SubmitPriority(level, func() { callback(level) }); err != nil {
				return err
			}
			if cfg.live {
				runtime.Gosched() // or queueing is over before a worker has woken
			}
		}
	}
	return nil
}

// hold returns once that many workers are blocked on release.
func hold(p pinnedPool, workers int, release <-chan struct{}) error {
	var held sync.WaitGroup
	held.Add(workers)
	for range workers {
		if err := p.SubmitPriority(priority.Normal, func() { held.Done(); <-release }); err != nil {
			return err
		}
	}
	held.Wait()
	return nil
}
