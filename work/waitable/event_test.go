package waitable_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/synctest"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work/waitable"
)

func ExampleSemaphore() {
	s, err := waitable.NewSemaphore(1, 2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.TryAcquire(), s.TryAcquire())
	fmt.Println(s.Release(2))
	fmt.Println(s.Release(1))
	// Output:
	// true false
	// <nil>
	// waitable.Semaphore.Release: invalid argument: 1 units, with a maximum of 2
}

// queue blocks a goroutine in wait for each name, and logs it when it is released.
func queue(t *testing.T, wait func(context.Context) error, names ...string) *testkit.Log {
	released := new(testkit.Log)
	for _, name := range names {
		go func() {
			if wait(t.Context()) == nil {
				released.Add(name)
			}
		}()
		synctest.Wait()
	}
	return released
}

func TestAnAutoResetEventReleasesOneWaiterForEachSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := waitable.NewAutoResetEvent()
		released := queue(t, e.Wait, "old", "new")
		for _, want := range [][]string{{"old"}, {"old", "new"}} {
			e.Set()
			synctest.Wait()
			released.Want(t, want...)
		}
		e.Set()
		e.Set()
		if !e.TryWait() || e.TryWait() {
			t.Error("two Sets did not leave exactly one signal")
		}
		e.Set()
		if e.Reset(); e.TryWait() {
			t.Error("Reset left the event set")
		}
	})
}

func TestAManualResetEventReleasesEverybodyUntilItIsReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := waitable.NewManualResetEvent()
		released := queue(t, e.Wait, "waiter", "waiter")
		e.Set()
		e.Reset() // too late to hold them back
		synctest.Wait()
		released.Want(t, "waiter", "waiter")
		queue(t, e.Wait, "late").Want(t)
		e.Set()
		for range 2 {
			if !e.TryWait() {
				t.Error("the event did not stay set")
			}
		}
	})
}

func TestASemaphoreServesItsOldestWaitersAndKeepsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := waitable.NewSemaphore(0, 2)
		testkit.OK(t, err)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		testkit.Is(t, s.Wait(ended), context.Canceled)
		released := queue(t, s.Wait, "old", "new")
		testkit.Is(t, s.Release(3), pool.ErrInvalid)
		testkit.Is(t, s.Release(0), pool.ErrInvalid)
		testkit.OK(t, s.Release(1))
		synctest.Wait()
		released.Want(t, "old")
		testkit.OK(t, s.Release(2))
		if !s.TryAcquire() || s.TryAcquire() {
			t.Error("two units for one waiter did not leave exactly one")
		}
	})
}

func TestASemaphoresBoundsAreChecked(t *testing.T) {
	for _, bounds := range [][2]int{{0, 0}, {-1, 1}, {2, 1}} {
		_, err := waitable.NewSemaphore(bounds[0], bounds[1])
		testkit.Is(t, err, pool.ErrInvalid)
	}
}
