package model_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// object is what Work, Timer, Wait and IO share.
type object interface {
	WaitForCallbacks(ctx context.Context, cancelPending bool) error
	Close() error
}

func (w *world) newObject() {
	makers := map[string]func(*source) (object, error){"Work": w.newWork, "Timer": w.newTimer, "Wait": w.newWait, "IO": w.newIO, "Queue": w.newQueue}
	s := w.newSource(choose(w, "kind", []string{"IO", "Queue", "Wait", "Timer", "Work"}, nil), w.drawPlace())
	o, err := makers[s.name](s)
	if w.expect("making a "+s.name, err, when(s.closed(), pool.ErrClosed)) {
		s.object, s.joined = o, s.group != nil
	}
}

func (w *world) drawObject() *source {
	return choose(w, "object", w.sources, func(s *source) bool { return s.object != nil })
}

// refusal is the error for any use of an object.
func (s *source) refusal() error { return when(s.shut || s.pool.closing(), pool.ErrClosed) }

func (w *world) useObject() { w.drawObject().use() }

func (w *world) awaitObject() {
	s, cancel := w.drawObject(), w.flip("cancel")
	c := w.begin("WaitForCallbacks", func(ctx context.Context) error { return s.object.WaitForCallbacks(ctx, cancel) }, until(s.idle))
	if cancel {
		s.cancelling++
		c.after = func(error) { s.cancelling-- }
		s.discard()
		w.abort(s)
	}
}

func (w *world) closeObject() {
	s := w.drawObject()
	w.expect("Close", s.object.Close(), nil)
	s.released = true
	s.close()
}

func (s *source) close() {
	if s.shut = true; s.disarm != nil {
		s.disarm()
	}
}

func (w *world) newWork(s *source) (object, error) {
	o, err := work.New(func(i *work.Instance, _ *work.Work) { w.callback(s, i, "") }, s.env())
	s.use = func() {
		n := choose(w, "submissions", []int{-1, 0, 3, 2, 1}, nil)
		submit := func() error { return o.SubmitN(n) }
		if n == 1 {
			submit = o.Submit
		}
		if w.expect("submitting a Work", submit(), cmp.Or(when(n < 0, pool.ErrInvalid), s.refusal())) {
			for range n {
				w.post(s, "")
			}
		}
	}
	return o, err
}

func (w *world) newQueue(s *source) (object, error) {
	capacity := 2 + w.intn("capacity", 5)
	o, err := work.NewQueue(func(i *work.Instance, value string) { w.callback(s, i, value) }, s.env(), work.WithCapacity(capacity))
	submit := func() {
		values := make([]string, w.intn("values", 4))
		for i := range values {
			values[i] = fmt.Sprintf("step %d, value %d", w.step, i)
		}
		full := when(len(values) > 0 && len(s.queue)+s.active+len(values) > capacity, pool.ErrQueueFull)
		want := cmp.Or(when(len(values) > capacity, pool.ErrInvalid), s.refusal(), full)
		if w.expect("Queue.SubmitAll", o.SubmitAll(values), want) {
			for _, value := range values {
				w.post(s, value)
			}
		} else if errors.Is(want, pool.ErrQueueFull) {
			s.pool.stats.Rejected++
		}
	}
	s.use = func() {
		same(w, "Queue.Len", o.Len(), len(s.queue))
		w.oneOf(submit, submit, submit, func() {
			same(w, "Queue.TakePending", fmt.Sprint(o.TakePending()), fmt.Sprint(s.queue))
			s.discard()
		})
	}
	return o, err
}

func (w *world) seconds(label string) time.Duration {
	return time.Duration(w.intn(label, 3)) * time.Second
}

func (w *world) newTimer(s *source) (object, error) {
	o, err := work.NewTimer(func(i *work.Instance, _ *work.Timer) { w.callback(s, i, "") }, s.env())
	var isSet bool
	s.disarm = func() { isSet, s.expire = false, nil }
	set := func() {
		schedule := work.Schedule{After: w.seconds("after"), Period: w.seconds("period"), NoOverlap: w.flip("no overlap")}
		due := time.Now().Add(schedule.After)
		if w.flip("at") {
			schedule.At, schedule.After = due, time.Hour
		}
		prevented, err := o.Set(schedule)
		same(w, "prevented by Timer.Set", prevented, s.expire != nil)
		if !w.expect("Timer.Set", err, s.refusal()) {
			return
		}
		isSet, s.due = true, due
		s.expire = func() {
			if s.due = s.due.Add(schedule.Period); schedule.Period == 0 {
				s.expire = nil
			} else if len(s.queue) > 0 || schedule.NoOverlap && s.busy() {
				return
			}
			w.post(s, "")
		}
		if due.Equal(time.Now()) {
			s.expire()
		}
	}
	s.use = func() {
		same(w, "IsSet", o.IsSet(), isSet)
		w.oneOf(set, set, func() {
			same(w, "prevented by Timer.Stop", o.Stop(), s.expire != nil)
			s.disarm()
		})
	}
	return o, err
}

func (w *world) newWait(s *source) (object, error) {
	o, err := work.NewWait(func(i *work.Instance, _ *work.Wait, r work.WaitResult) { w.callback(s, i, r.String()) }, s.env())
	var armed *waiter
	s.disarm = func() { armed.leave(); armed, s.expire = nil, nil }
	fire := func(r work.WaitResult) { s.disarm(); w.post(s, r.String()) }
	set := func() {
		on, timeout := choose(w, "signal", w.signals, nil), w.seconds("timeout")
		if w.flip("infinite") {
			timeout = work.Infinite
		}
		prevented, err := o.Set(on.real, timeout)
		same(w, "prevented by Wait.Set", prevented, armed != nil)
		if !w.expect("Wait.Set", err, s.refusal()) {
			return
		}
		s.disarm()
		s.due, s.expire = time.Now().Add(timeout), func() { fire(work.TimedOut) }
		armed = &waiter{fire: func() { fire(work.Signaled) }}
		if on.wait(armed); armed != nil && timeout == 0 {
			s.expire()
		}
	}
	s.use = func() {
		w.oneOf(set, set, func() {
			same(w, "prevented by Wait.Stop", o.Stop(), armed != nil)
			s.disarm()
		})
	}
	return o, err
}

func completion(tag any, n int, err error) string {
	return fmt.Sprintf("%v: %d bytes, aborted %t", tag, n, errors.Is(err, pool.ErrCanceled))
}

// abort completes an IO's unfinished operations.
func (w *world) abort(s *source) {
	for _, tag := range s.owed {
		w.post(s, completion(tag, 0, pool.ErrCanceled))
	}
	s.owed = nil
}

// newIO either reads or writes, a byte at a time, and the test is at the other end.
func (w *world) newIO(s *source) (object, error) {
	near, far := net.Pipe()
	w.cleanup = append(w.cleanup, near.Close, far.Close)
	o, err := work.NewIO(near, func(i *work.Instance, _ *work.IO, c work.Completion) {
		w.callback(s, i, completion(c.Tag, c.N, c.Err))
	}, s.env())
	operate, answer := o.Read, far.Write
	writes := w.flip("writes")
	if writes {
		operate, answer = o.Write, far.Read
	}
	answerOne := func() {
		_, err := answer(make([]byte, 1))
		w.expect("answering", err, nil)
		w.post(s, completion(s.owed[0], 1, nil))
		s.owed = s.owed[1:]
	}
	s.reads = !writes
	s.disarm = func() {
		for synctest.Wait(); writes && s.cancelling == 0 && len(s.owed) > 0; { // the close is draining them
			answerOne()
		}
		w.abort(s)
	}
	start := func() {
		tag := fmt.Sprint("step ", w.step)
		if w.expect("starting I/O", operate(make([]byte, 1), tag), s.refusal()) {
			if s.owed = append(s.owed, tag); s.cancelling > 0 {
				w.abort(s)
			}
		}
	}
	s.use = func() {
		w.oneOf(start, func() {
			if len(s.owed) > 0 {
				answerOne()
			}
		}, start, func() {
			w.expect("ReadAt on a pipe", o.ReadAt(nil, 0, nil), pool.ErrInvalid)
			w.expect("WriteAt on a pipe", o.WriteAt(nil, 0, nil), pool.ErrInvalid)
			w.expect("Abort", o.Abort(), s.refusal())
			w.abort(s)
		})
	}
	return o, err
}
