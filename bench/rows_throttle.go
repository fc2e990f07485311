package main

import (
	"golang.org/x/sync/semaphore"

	"github.com/threadpool/threadpool/work/throttle"
)

// throttleRows acquire a slot and release it at once.
func throttleRows() []row {
	sides := func(callers, slots int) []side {
		return []side{
			gate{ourName, openThrottle}.side(callers, slots),
			gate{"x/sync/semaphore", openWeighted}.side(callers, slots),
			gate{"channel", openChannelGate}.side(callers, slots),
		}
	}
	wanted := target{ratio: 1.7}
	return []row{{
		name:  "Throttle, alone",
		sides: sides(1, 8), target: wanted, skip: reusing,
	}, {
		name:  "Throttle, 64 goroutines for 8 slots",
		sides: sides(64, 8), target: wanted, skip: reusing,
	}, {
		name:  "Throttle, 64 goroutines for 1 slot",
		sides: sides(64, 1), target: wanted, skip: reusing,
	}}
}

// passesPerStep spreads the harness's cost thin. An indirect call would be a good
// part of one pass, so each gate has the loop written out.
const passesPerStep = 64

// A gate is a kind of semaphore. Step passes through it passesPerStep times, and
// tryAcquire takes a slot if one is free.
type gate struct {
	name string
	open func(slots int) (step func(), tryAcquire func() bool)
}

// side also checks that the gate ends with as many free slots as it began.
func (g gate) side(callers, slots int) side {
	return side{name: g.name, run: func(t *trial) {
		step, tryAcquire := g.open(slots)
		t.repeat(callers, passesPerStep, func(int) func() {
			return func() {
				step()
				t.done.add(passesPerStep)
			}
		})
		t.expect(slots)
		for range slots + 1 {
			if tryAcquire() {
				t.done.add(1)
			}
		}
	}}
}

func openThrottle(slots int) (step func(), tryAcquire func() bool) {
	s := must(throttle.New(slots))
	return func() {
		for range passesPerStep {
			check(s.Acquire(ctx))
			s.Release()
		}
	}, s.TryAcquire
}

func openWeighted(slots int) (step func(), tryAcquire func() bool) {
	s := semaphore.NewWeighted(int64(slots))
	return func() {
		for range passesPerStep {
			check(s.Acquire(ctx, 1))
			s.Release(1)
		}
	}, func() bool { return s.TryAcquire(1) }
}

// openChannelGate does without a context, and so without the cost of a select.
func openChannelGate(slots int) (step func(), tryAcquire func() bool) {
	held := make(chan struct{}, slots)
	step = func() {
		for range passesPerStep {
			held <- struct{}{}
			<-held
		}
	}
	return step, func() bool {
		select {
		case held <- struct{}{}:
			return true
		default:
			return false
		}
	}
}
