package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// These activities have limited pools of their own. Nobody else cancels there, so they can account for every value.

// tenant returns an environment on a new limited pool, which has a random share.
func (s *site) tenant(rng *rand.Rand) (env environ.CallbackEnviron, err error) {
	env = s.env(rng)
	env.Pool, err = s.pool.Limited(1+rng.IntN(4), pool.WithShare(pick(rng, []int{1, 2, 10, 1000})))
	return env, err
}

// span is the numbers from lo to hi-1. Merging those of one key shows any that is lost, repeated or out of order.
type span struct{ lo, hi int }

// mergedQueues closes a pool under a queue that merges and retries. Every number must have been consumed, or be in
// a refused retry, or be left behind one, and the close must report exactly the last of those.
func mergedQueues(s *site, rng *rand.Rand) error {
	env, err := s.tenant(rng)
	if err != nil {
		return err
	}
	var accepted, merged, ran atomic.Uint64
	join := func(older, newer span) span {
		if older.hi != newer.lo {
			s.fail(fmt.Errorf("disorder: %v came after %v", newer, older))
		}
		return span{older.lo, newer.hi}
	}
	var keys [4]struct{ submitted, seen span }
	var q *work.KeyedQueue[int, span]
	q, err = work.NewKeyedQueue(func(i *work.Instance, key int, value span) {
		if ran.Add(1)%3 == 0 {
			runtime.Gosched() // so that a newer value may come
			err := q.Retry(i, value, time.Duration(key)*10*time.Microsecond)
			if err == nil {
				accepted.Add(1)
				return
			}
			s.fail(except(err, pool.ErrClosed))
		}
		keys[key].seen = join(keys[key].seen, value)
	}, env, work.WithCapacity(2+rng.IntN(8)), work.WithKeyCapacity(1+rng.IntN(2)), work.WithMerge(func(older, newer span) span {
		merged.Add(1)
		return join(older, newer)
	}))
	if err != nil {
		return err
	}
	for n := rng.IntN(100); n > 0 && err == nil; n-- {
		key := rng.IntN(len(keys))
		sent := &keys[key].submitted
		sent.hi++
		accepted.Add(1)
		err = q.SubmitContext(context.Background(), key, span{sent.hi - 1, sent.hi})
	}
	closed, left := env.Pool.Close(), uint64(0)
	for key, values := range q.TakePending() {
		for _, value := range values {
			keys[key].seen = join(keys[key].seen, value)
			left++
		}
	}
	if left > 0 && !errors.Is(closed, pool.ErrCanceled) || left == 0 && closed != nil {
		err = errors.Join(err, closed, fmt.Errorf("loss: a close misreported %d values that it left behind", left))
	}
	for _, key := range keys {
		if key.seen != key.submitted {
			err = errors.Join(err, fmt.Errorf("loss: merged values came to %v of %v", key.seen, key.submitted))
		}
	}
	stats, callbacks := env.Pool.Stats(), accepted.Load()-merged.Load()
	if stats.Submitted != callbacks || stats.Completed != ran.Load() || stats.Canceled != left || callbacks != ran.Load()+left {
		err = errors.Join(err, fmt.Errorf("loss: of %d values after merging, %d ran and %d were left, with %+v", callbacks, ran.Load(), left, stats))
	}
	return errors.Join(err, q.Close())
}

// tenants runs bounded loops and groups side by side, on pools with different shares.
func tenants(s *site, rng *rand.Rand) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	for range 1 + rng.IntN(3) {
		env, err := s.tenant(rng)
		if err != nil {
			return err
		}
		t := &tally{limit: 1 + rng.IntN(3), visits: make([]int, rng.IntN(500))}
		cover := pick(rng, []func(environ.CallbackEnviron) error{t.byLoop, t.byGroup})
		wg.Go(func() { s.fail(errors.Join(cover(env), t.audit(), env.Pool.Close())) })
	}
	return nil
}

// tally counts the visits to each index, and the functions that run at once.
type tally struct {
	limit   int
	visits  []int
	running atomic.Int64
}

func (t *tally) visit(lo, hi int) error {
	defer t.running.Add(-1)
	if n := t.running.Add(1); n > int64(t.limit) {
		return fmt.Errorf("excess: %d functions ran at once, with a limit of %d", n, t.limit)
	}
	if lo%3 == 0 {
		runtime.Gosched()
	}
	for i := lo; i < hi; i++ {
		t.visits[i]++
	}
	return nil
}

func (t *tally) byLoop(env environ.CallbackEnviron) error {
	return task.ForRange(context.Background(), env, len(t.visits), t.visit, task.WithLimit(t.limit))
}

func (t *tally) byGroup(env environ.CallbackEnviron) error {
	const step = 16
	g := task.NewGroup(context.Background(), env, task.WithLimit(t.limit))
	for lo := 0; lo < len(t.visits); lo += step {
		fn := func(context.Context) error { return t.visit(lo, min(lo+step, len(t.visits))) }
		if !g.TryGo(fn) {
			g.Go(fn)
		}
	}
	return g.Wait()
}

func (t *tally) audit() error {
	for i, n := range t.visits {
		if n != 1 {
			return fmt.Errorf("loss: index %d of %d was visited %d times", i, len(t.visits), n)
		}
	}
	return nil
}
