package pool_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

const (
	sharedWorkers = 4
	shareWindow   = time.Second // of a bubble's clock, over which shares are measured
	shortCallback = 2 * time.Millisecond
	longCallback  = 20 * time.Millisecond
)

// A claimant is a way to queue functions that has a share of a pool's workers.
type claimant struct {
	name string
	open func(t *testing.T, p *pool.Pool) func(func()) error
}

var claimants = []claimant{{"line", claimByLine}, {"limited", claimByLimited}, {"queue", claimByQueue}, {"group", claimByGroup}}

func claimByLine(_ *testing.T, p *pool.Pool) func(func()) error { return p.Submit }

func claimByLimited(t *testing.T, p *pool.Pool) func(func()) error {
	return limit(t, p, sharedWorkers).Submit
}

func claimByQueue(t *testing.T, p *pool.Pool) func(func()) error {
	q, err := work.NewQueue(func(_ *work.Instance, fn func()) { fn() }, environ.CallbackEnviron{Pool: p})
	testkit.OK(t, err)
	return q.Submit
}

func claimByGroup(t *testing.T, p *pool.Pool) func(func()) error {
	g := task.NewGroup(context.Background(), environ.CallbackEnviron{Pool: p})
	t.Cleanup(func() { testkit.OK(t, g.Wait()) })
	return func(fn func()) error {
		g.Go(func(context.Context) error {
			fn()
			return nil
		})
		return nil
	}
}

// A timesheet records how much of the workers' time each name has had.
type timesheet struct {
	t    *testing.T
	over atomic.Bool
	mu   sync.Mutex
	used map[string]time.Duration
}

func newTimesheet(t *testing.T) *timesheet {
	return &timesheet{t: t, used: map[string]time.Duration{}}
}

// callback returns a function that holds a worker for the given time, until the sheet is closed.
func (s *timesheet) callback(name string, length time.Duration) func() {
	return func() {
		if s.over.Load() {
			return
		}
		time.Sleep(length)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.used[name] += length
	}
}

// flood queues enough callbacks to keep every worker busy for a window.
func (s *timesheet) flood(name string, submit func(func()) error, length time.Duration) {
	fn := s.callback(name, length)
	for range sharedWorkers * (shareWindow/length + 1) {
		testkit.OK(s.t, submit(fn))
	}
}

// want lets a window pass, and fails the test unless each name has had so many workers on average. The slack is for the
// callbacks that are running as the window begins and ends.
func (s *timesheet) want(workers map[string]float64) {
	s.t.Helper()
	const slack = 2 * sharedWorkers * longCallback
	time.Sleep(shareWindow)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, n := range workers {
		if want := time.Duration(n * float64(shareWindow)); (s.used[name] - want).Abs() > slack {
			s.t.Errorf("%s had %v of the workers' time, want %v; all: %v", name, s.used[name], want, s.used)
		}
	}
	clear(s.used)
}

// close makes the callbacks that are left return at once.
func (s *timesheet) close() { s.over.Store(true) }

// eachTimed is each, for a test that measures shares.
func eachTimed(t *testing.T, kinds []kind, test func(*testing.T, *pool.Pool, *timesheet)) {
	each(t, kinds, sharedWorkers, func(t *testing.T, p *pool.Pool) {
		s := newTimesheet(t)
		defer s.close()
		test(t, p, s)
	})
}

var sharedKinds = []kind{{"plain", plain}, {"limited", limited}}

// A turnLog records the order in which callbacks start, one letter for each.
type turnLog struct {
	mu      sync.Mutex
	letters []byte
}

func (l *turnLog) queue(t *testing.T, submit func(func()) error, letter byte, n int, length time.Duration) {
	t.Helper()
	for range n {
		testkit.OK(t, submit(func() {
			l.mu.Lock()
			l.letters = append(l.letters, letter)
			l.mu.Unlock()
			time.Sleep(length)
		}))
	}
}

// inTurns calls fill while both workers of p are held. It then lets one of them run all that was queued, so that the order is
// the pool's choice alone, and returns that order.
func inTurns(t *testing.T, p *pool.Pool, fill func(*turnLog)) string {
	t.Helper()
	var log turnLog
	first, second := testkit.Hold(t, p), testkit.Hold(t, p)
	fill(&log)
	first()
	time.Sleep(time.Minute)
	second()
	drain(t, p)
	return string(log.letters)
}

func TestSharesOfTheWorkersTimeAreEqualWhateverTheCallbacksLength(t *testing.T) {
	for _, slow := range claimants {
		for _, quick := range claimants {
			if slow.name == quick.name && (slow.name == "line" || slow.name == "group") {
				continue // These two would have one share between them.
			}
			t.Run("slow "+slow.name+" and quick "+quick.name, func(t *testing.T) {
				eachTimed(t, sharedKinds[:1], func(t *testing.T, p *pool.Pool, s *timesheet) {
					s.flood("slow", slow.open(t, p), longCallback)
					s.flood("quick", quick.open(t, p), shortCallback)
					s.want(map[string]float64{"slow": 2, "quick": 2})
				})
			})
		}
	}
}

func TestEveryKindOfPoolSharesItsWorkersAmongEveryKindOfClaimant(t *testing.T) {
	eachTimed(t, allKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
		for i, c := range claimants {
			s.flood(c.name, c.open(t, p), longCallback/time.Duration(i+1))
		}
		s.want(map[string]float64{"line": 1, "limited": 1, "queue": 1, "group": 1})
	})
}

func TestWithShareDividesTheWorkersTimeByWeight(t *testing.T) {
	eachTimed(t, allKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
		s.flood("unset", limit(t, p, sharedWorkers).Submit, longCallback)
		s.flood("two", limit(t, p, sharedWorkers, pool.WithShare(1000), pool.WithShare(2)).Submit, longCallback/4)
		s.flood("five", limit(t, p, sharedWorkers, pool.WithShare(5)).Submit, longCallback/2)
		s.want(map[string]float64{"unset": 0.5, "two": 1, "five": 2.5})
	})
}

func TestWithShareTakesAWeightFrom1To1000AndOnlyOnALimitedPool(t *testing.T) {
	p := testkit.Pool(t)
	for _, weight := range []int{-1, 0, 1001, 1<<16 + 1} {
		_, err := p.Limited(1, pool.WithShare(weight))
		testkit.Is(t, err, pool.ErrInvalid)
	}
	for _, weight := range []int{1, 1000} {
		limit(t, p, 1, pool.WithShare(weight))
		_, err := pool.New(pool.WithShare(weight))
		testkit.Is(t, err, pool.ErrInvalid)
	}
}

func TestAShareIsNotInherited(t *testing.T) {
	eachTimed(t, sharedKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
		parent := limit(t, p, sharedWorkers, pool.WithShare(9))
		s.flood("unset", limit(t, parent, sharedWorkers).Submit, longCallback)
		s.flood("one", limit(t, parent, sharedWorkers, pool.WithShare(1)).Submit, longCallback)
		s.want(map[string]float64{"unset": 2, "one": 2})
	})
}

func TestATenantGainsNothingByMakingMoreQueues(t *testing.T) {
	for _, c := range claimants[1:] {
		t.Run(c.name, func(t *testing.T) {
			eachTimed(t, sharedKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
				greedy := limit(t, p, sharedWorkers)
				for range 8 {
					s.flood("greedy", c.open(t, greedy), longCallback)
				}
				s.flood("modest", c.open(t, limit(t, p, sharedWorkers)), longCallback)
				s.want(map[string]float64{"greedy": 2, "modest": 2})
			})
		})
	}
}

func TestGroupsHaveOneShareTogether(t *testing.T) {
	eachTimed(t, sharedKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
		for range 8 {
			s.flood("groups", claimByGroup(t, p), longCallback)
		}
		s.flood("queue", claimByQueue(t, p), longCallback)
		s.want(map[string]float64{"groups": 2, "queue": 2})
	})
}

func TestIdleTimeEarnsNoCredit(t *testing.T) {
	for _, c := range claimants {
		t.Run(c.name, func(t *testing.T) {
			eachTimed(t, sharedKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
				late := c.open(t, p)
				testkit.OK(t, late(nop))
				s.flood("first", claimByLimited(t, p), longCallback)
				s.flood("second", claimByLimited(t, p), longCallback)
				s.want(map[string]float64{"first": 2, "second": 2})
				s.flood("late", late, longCallback)
				s.want(map[string]float64{"first": 4.0 / 3, "second": 4.0 / 3, "late": 4.0 / 3})
			})
		})
	}
}

func TestTimeThatNobodyElseWantedIsNoDebt(t *testing.T) {
	eachTimed(t, sharedKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
		early, late := claimByLimited(t, p), claimByLimited(t, p)
		s.flood("early", early, longCallback)
		s.flood("early", early, longCallback)
		s.want(map[string]float64{"early": 4})
		s.flood("late", late, longCallback)
		s.want(map[string]float64{"early": 2, "late": 2})
	})
}

func TestANewcomerDoesNotWaitForAnotherQueueToPass(t *testing.T) {
	for _, c := range claimants {
		t.Run(c.name, func(t *testing.T) {
			eachTimed(t, sharedKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
				s.flood("flood", claimByLimited(t, p), longCallback)
				time.Sleep(shareWindow / 4)
				submitted, waited := time.Now(), make(chan time.Duration)
				testkit.OK(t, c.open(t, p)(func() { waited <- time.Since(submitted) }))
				if d := <-waited; d > longCallback {
					t.Errorf("the newcomer waited %v, want at most one callback of %v", d, longCallback)
				}
			})
		})
	}
}

func TestWhatAShareCannotUseGoesToTheOthers(t *testing.T) {
	eachTimed(t, allKinds, func(t *testing.T, p *pool.Pool, s *timesheet) {
		limit(t, p, sharedWorkers, pool.WithShare(1000)) // This one is idle.
		s.flood("narrow", limit(t, p, 1, pool.WithShare(1000)).Submit, longCallback)
		s.flood("one", limit(t, p, sharedWorkers).Submit, longCallback/2)
		s.flood("two", limit(t, p, sharedWorkers, pool.WithShare(2)).Submit, longCallback/4)
		s.want(map[string]float64{"narrow": 1, "one": 1, "two": 2})
	})
}

func TestPriorityComesBeforeShares(t *testing.T) {
	each(t, sharedKinds, 2, func(t *testing.T, p *pool.Pool) {
		heavy, light := limit(t, p, 2, pool.WithShare(1000)), limit(t, p, 2)
		got := inTurns(t, p, func(log *turnLog) {
			log.queue(t, heavy.Submit, 'n', 4, shortCallback)
			log.queue(t, func(fn func()) error { return light.SubmitPriority(priority.High, fn) }, 'H', 4, longCallback)
		})
		equal(t, "the order", got, "HHHHnnnn")
	})
}

func TestThePoolsOwnSubmissionsGetAtLeastOneTurnIn64(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		got := inTurns(t, p, func(log *turnLog) {
			log.queue(t, limit(t, p, 2, pool.WithShare(1000)).Submit, '.', 500, shortCallback)
			log.queue(t, p.Submit, 'L', 5, time.Second)
		})
		for _, others := range strings.Split(got, "L")[:5] {
			if len(others) > 63 {
				t.Errorf("%d turns in a row went to another share, want at most 63", len(others))
			}
		}
	})
}

func TestATimerIsServedBesideALongLoop(t *testing.T) {
	const body, period, bodies = 40 * time.Millisecond, 20 * time.Millisecond, 400
	each(t, allKinds, sharedWorkers, func(t *testing.T, p *pool.Pool) {
		env := environ.CallbackEnviron{Pool: p}
		ticks := make(chan time.Time, bodies*body/period)
		timer, err := work.NewTimer(func(*work.Instance, *work.Timer) { ticks <- time.Now() }, env)
		testkit.OK(t, err)
		last := time.Now()
		_, err = timer.Set(work.Schedule{After: period, Period: period})
		testkit.OK(t, err)
		testkit.OK(t, task.For(t.Context(), env, bodies, func(int) error {
			time.Sleep(body)
			return nil
		}))
		testkit.OK(t, timer.Close())
		drain(t, p)
		ticks <- time.Now()
		close(ticks)
		for tick := range ticks {
			if silence := tick.Sub(last); silence > period+2*body {
				t.Fatalf("the timer was silent for %v, want at most its period and two bodies", silence)
			}
			last = tick
		}
	})
}

func TestTheOldestGroupGoesFirst(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		groups := []func(func()) error{claimByGroup(t, p), claimByGroup(t, p), claimByGroup(t, p)}
		got := inTurns(t, p, func(log *turnLog) {
			for range 4 {
				for i, g := range groups {
					log.queue(t, g, "abc"[i], 1, shortCallback)
				}
			}
		})
		equal(t, "the order", got, "aaaabbbbcccc")
	})
}

func TestTheOldestGroupGoesToTheBackAfter50Milliseconds(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		got := inTurns(t, p, func(log *turnLog) {
			log.queue(t, claimByGroup(t, p), 'a', 20, 10*time.Millisecond)
			log.queue(t, claimByGroup(t, p), 'b', 3, 10*time.Millisecond)
		})
		// The function that starts just as the time is up may be on either side.
		if at := strings.Index(got, "bbb"); at != 5 && at != 6 {
			t.Errorf("the order is %s, want all of b after five or six of a", got)
		}
	})
}

func TestTheOldestGroupGoesToTheBackAfter64Turns(t *testing.T) {
	const turns, mostInATurn = 64, 65
	each(t, sharedKinds, 2, func(t *testing.T, p *pool.Pool) {
		got := inTurns(t, p, func(log *turnLog) {
			log.queue(t, claimByGroup(t, p), 'a', 2*turns*mostInATurn, 0)
			log.queue(t, claimByGroup(t, p), 'b', 1, 0)
		})
		if at := strings.Index(got, "b"); at < turns || at > turns*mostInATurn {
			t.Errorf("the second group started after %d functions of the first, want %d to %d", at, turns, turns*mostInATurn)
		}
	})
}

func TestInAPoolOfMaximum1ABacklogGoesToTheBackOfTheLineAfterEachCallback(t *testing.T) {
	for _, length := range []time.Duration{0, longCallback} {
		t.Run(fmt.Sprint("callbacks of ", length), func(t *testing.T) {
			each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
				var log turnLog
				release := testkit.Hold(t, p)
				log.queue(t, p.Submit, '1', 1, length)
				log.queue(t, claimByQueue(t, p), 'q', 3, length)
				log.queue(t, p.Submit, '2', 2, length)
				log.queue(t, claimByGroup(t, p), 'g', 2, length)
				log.queue(t, p.Submit, '3', 1, length)
				release()
				drain(t, p)
				equal(t, "the order", string(log.letters), "1q22g3qgq")
			})
		})
	}
}

func TestInAPoolOfMaximum1AWeightDoesNotOvertakeTheLine(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		var log turnLog
		release := testkit.Hold(t, p)
		log.queue(t, p.Submit, '1', 3, longCallback)
		log.queue(t, limit(t, p, 1, pool.WithShare(1000)).Submit, 'w', 1, shortCallback)
		log.queue(t, p.Submit, '2', 3, longCallback)
		release()
		drain(t, p)
		equal(t, "the order", string(log.letters), "111w222")
	})
}
