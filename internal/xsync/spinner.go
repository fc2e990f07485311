package xsync

import (
	"sync/atomic"
	"time"
)

// Spinner decides whether one kind of waiter spins before it sleeps, which saves the 50 to 100 µs that a wake-up takes to reach
// another core. It spins only while both of these are true:
//
//   - It has credit. A spin that pays earns some, and one that does not costs some. With none left, a wait that a spin would
//     have covered earns the next try.
//   - The process's failed spins have taken under a tenth of the time.
//
// Many goroutines may share one. Its state is only a hint, so its atomics are not the explorer's.
type Spinner struct{ credit atomic.Int32 }

const (
	// SpinTime is the longest that a spin lasts. It outlasts a thread's waking.
	SpinTime = 90 * time.Microsecond

	shortWait  = 2 * SpinTime // includes the wake-up that a spin would have saved
	mostCredit = 4
	spinCost   = 11                   // a failed spin is paid off after so many times its length
	spinSlack  = 5 * time.Millisecond // how much of that may be outstanding

	pollGap   = 48   // cycles of Pause, in which the other side can finish its writes
	mostPolls = 6000 // about SpinTime, for a clock that is too coarse to tell
	clockGap  = 128  // polls between readings of the clock
)

// SpinBudget limits the share of time that failed spins take. It keeps the time by which they will have been paid off.
type SpinBudget struct{ paidAt atomic.Int64 }

var budget SpinBudget

// Allows reports whether a spin may go on.
func (b *SpinBudget) Allows(now time.Duration) bool {
	return time.Duration(b.paidAt.Load()) < now+spinSlack
}

// Charge books a spin that has failed.
func (b *SpinBudget) Charge(now, spent time.Duration) {
	for {
		old := b.paidAt.Load()
		if b.paidAt.CompareAndSwap(old, max(old, int64(now))+int64(spinCost*spent)) {
			return
		}
	}
}

// Spin polls done, if that has been paying, and reports whether it became true. If so the caller should call Paid. If not, it
// should pass gaveUp to Woke once its wait is over.
func (s *Spinner) Spin(done func() bool) (ok bool, gaveUp time.Duration) {
	if Checked { // two polls show the explorer all that more would
		for range 2 {
			ok = ok || done()
		}
		return ok, 0
	}
	began := Now()
	if !s.HasCredit() || !budget.Allows(began) {
		return false, began
	}
	for polls := 1; polls <= mostPolls && (polls%clockGap != 0 || Now()-began < SpinTime); polls++ {
		if done() {
			return true, 0
		}
		Pause(pollGap)
	}
	if !IsFake(time.Now()) { // a bubble that has slept for years must not leave the process in debt for as long
		budget.Charge(began+SpinTime, SpinTime)
	}
	s.Paid(false)
	return false, began
}

// HasCredit reports whether Spin would try.
func (s *Spinner) HasCredit() bool { return s.credit.Load() > 0 }

// Paid adds credit if a spin was worth it, and takes some away if not.
func (s *Spinner) Paid(paid bool) {
	switch credit := s.credit.Load(); {
	case paid && credit < mostCredit:
		s.credit.Store(credit + 1)
	case !paid && credit > 0:
		s.credit.Store(credit - 1)
	}
}

// Woke gives a spinner without credit another try, if the wait for which Spin gave up has proved short. In a synctest bubble it
// gives none, since the clock there is years behind.
func (s *Spinner) Woke(gaveUp time.Duration) {
	if !s.HasCredit() && IsRecent(gaveUp) && Parallel() {
		s.credit.Store(1)
	}
}

// IsRecent reports whether a spin that began at this time could have lasted until now.
func IsRecent(began time.Duration) bool { return began > 0 && Now()-began < shortWait }
