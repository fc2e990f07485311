package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// These activities have callbacks that carry a value.

func queues(s *site, rng *rand.Rand) error {
	q, err := work.NewQueue(func(*work.Instance, int) { s.callback() }, s.env(rng), work.WithCapacity(300))
	if err != nil {
		return err
	}
	n := rng.Uint64N(300)
	err = s.book(n, q.SubmitAll(make([]int, n)))
	for range rng.IntN(40) {
		err = errors.Join(err, s.book(1, q.SubmitContext(context.Background(), 0)))
	}
	if rng.IntN(4) == 0 {
		q.TakePending()
	}
	return errors.Join(err, q.Close())
}

func keyedQueues(s *site, rng *rand.Rand) (err error) {
	var last [8]int
	var q *work.KeyedQueue[int, int]
	leftBehind := sync.OnceValue(func() map[int][]int { return q.TakePending() })
	q, err = work.NewKeyedQueue(func(i *work.Instance, key, value int) {
		if value <= last[key] {
			s.fail(fmt.Errorf("disorder: %d came after %d", value, last[key]))
		}
		if last[key] = value; value%10 == 0 {
			err := s.book(1, q.Retry(i, value+1, time.Duration(key)*10*time.Microsecond))
			if errors.Is(err, pool.ErrClosed) {
				s.retryRefused(func() int { return len(leftBehind()[key]) })
			}
			s.fail(except(err, pool.ErrClosed))
		}
		s.callback()
	}, s.env(rng), work.WithKeyCapacity(4))
	for value := 2; value < 100 && err == nil; value += 2 {
		err = s.book(1, q.SubmitContext(context.Background(), rng.IntN(len(last)), value))
	}
	if err == nil && rng.IntN(2) == 0 {
		err = q.WaitForCallbacks(context.Background(), rng.IntN(2) == 0)
	}
	if q != nil {
		err = errors.Join(err, q.Close())
	}
	return err
}

// operations starts some that wait to be aborted and some that do not, and drains a few writes.
func operations(s *site, rng *rand.Rand) error {
	var unseen atomic.Int32
	env := s.env(rng)
	env.CleanupGroup = new(environ.CleanupGroup)
	op, opErr := work.NewOp(func(*work.Instance, *work.Op[bool], bool, error) { unseen.Add(-1); s.callback() }, func(bool) { unseen.Add(-1) }, env)
	o, ioErr := work.NewIO(io.Discard, func(*work.Instance, *work.IO, work.Completion) { s.callback() }, env)
	err := errors.Join(opErr, ioErr)
	for n := rng.IntN(8); n > 0 && err == nil; n-- {
		err = errors.Join(s.book(1, o.Write(nil, n)), s.book(1, op.Start(context.Background(), func(ctx context.Context) (bool, error) {
			if unseen.Add(1); n%2 == 0 {
				<-ctx.Done()
			}
			return true, nil
		})))
		o.Cancel(n + 1)
	}
	if err = errors.Join(err, env.CleanupGroup.CloseMembers(context.Background(), rng.IntN(2) == 0)); err == nil && unseen.Load() != 0 {
		return fmt.Errorf("loss: %d results of an Op", unseen.Load())
	}
	return err
}

// streams runs a Map on a limited pool with no queue, which is then terminated.
func streams(s *site, rng *rand.Rand) (err error) {
	env := s.env(rng)
	if env.Pool, err = s.pool.Limited(2, pool.WithQueueLimit(0)); err != nil {
		return err
	}
	inputs, next := rng.Perm(rng.IntN(64)), 0
	identity := func(_ context.Context, i int) (int, error) { return i, nil }
	for got, err := range task.Map(context.Background(), env, slices.Values(inputs), 1+rng.IntN(8), identity) {
		if err != nil || got != inputs[next] {
			return errors.Join(err, fmt.Errorf("disorder: result %d of a Map is %d", next, got))
		}
		next++
	}
	if next != len(inputs) {
		return fmt.Errorf("loss: %d of %d results of a Map", next, len(inputs))
	}
	last := task.RunContext(context.Background(), env, func(*work.Instance) (int, error) { return 0, nil })
	err = env.Pool.Terminate(context.Background())
	_, outcome := last.Wait(context.Background())
	return errors.Join(err, except(outcome, pool.ErrCanceled))
}
