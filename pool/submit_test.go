package pool_test

import (
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func TestSubmitNeitherBlocksNorRunsTheCallback(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		release := testkit.Hold(t, p)
		var ran atomic.Int32
		submit(t, p, 5000, func() { ran.Add(1) })
		synctest.Wait()
		equal(t, "callbacks run while the worker is held", ran.Load(), 0)
		release()
		drain(t, p)
		equal(t, "callbacks run", ran.Load(), 5000)
	})
}

func TestSubmissionWakesAWorkerThatIsGoingIdle(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		start := time.Now()
		for i := range 1000 {
			submit(t, p, i%3, nop)
			inside(t, p, time.Now)
		}
		// The clock moves only if a callback was left waiting for some timeout.
		equal(t, "time taken", time.Since(start), 0)
	})
}

func TestCancelPendingDiscardsOnlyWhatIsQueued(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		var events testkit.Log
		release := testkit.Hold(t, p)
		for range 1000 {
			for _, level := range levels {
				testkit.OK(t, p.SubmitPriority(level, events.Func("discarded")))
			}
		}
		cancelPending(t, p, 3000)
		cancelPending(t, p, 0)
		submit(t, p, 1, events.Func("later"))
		release()
		drain(t, p)
		events.Want(t, "later")
		wantTotals(t, p, 2, 3000)
	})
}

// A ledger follows each submission to its outcome.
type ledger struct {
	accepted [600]bool
	runs     [600]atomic.Int32
	next     atomic.Int32
	canceled atomic.Uint64
}

// race fills the ledger from several producers, which call disturb now and then,
// and audits it.
func (l *ledger) race(t *testing.T, p *pool.Pool, seed uint64, disturb func(*rand.Rand)) {
	t.Helper()
	var producers sync.WaitGroup
	for producer := range uint64(4) {
		producers.Go(func() { l.produce(t, p, rand.New(rand.NewPCG(seed, producer)), disturb) })
	}
	producers.Wait()
	drain(t, p)
	l.audit(t, p)
}

func (l *ledger) produce(t *testing.T, p *pool.Pool, random *rand.Rand, disturb func(*rand.Rand)) {
	for i := l.next.Add(1) - 1; int(i) < len(l.runs); i = l.next.Add(1) - 1 {
		err := p.SubmitPriority(levels[random.IntN(len(levels))], func() { l.runs[i].Add(1) })
		l.accepted[i] = err == nil
		if err != nil && !errors.Is(err, pool.ErrQueueFull) {
			testkit.Is(t, err, pool.ErrClosed)
		}
		if random.IntN(100) == 0 {
			disturb(random)
		}
	}
}

func (l *ledger) audit(t *testing.T, p *pool.Pool) {
	t.Helper()
	var accepted, completed uint64
	for i := range l.runs {
		runs := l.runs[i].Load()
		if runs > 1 || runs == 1 && !l.accepted[i] {
			t.Fatalf("callback %d (accepted: %t) ran %d times", i, l.accepted[i], runs)
		}
		if l.accepted[i] {
			accepted++
		}
		completed += uint64(runs)
	}
	equal(t, "callbacks run or discarded", completed+l.canceled.Load(), accepted)
	wantTotals(t, p, completed, l.canceled.Load())
}

func TestAcceptedCallbackRunsOnceOrIsCountedWhateverRaces(t *testing.T) {
	type rival func(*pool.Pool, *ledger) error
	cancel := func(p *pool.Pool, l *ledger) error {
		n, err := p.CancelPending()
		l.canceled.Add(uint64(n))
		return err
	}
	resize := func(p *pool.Pool, l *ledger) error { return p.SetMaxWorkers(1 + int(l.next.Load())%4) }
	shut := func(p *pool.Pool, _ *ledger) error { return p.Close() }

	for name, test := range map[string]struct {
		rivals []rival
		opts   []pool.Option
	}{
		"cancel":     {rivals: []rival{cancel}},
		"resize":     {rivals: []rival{resize}},
		"close":      {rivals: []rival{shut}},
		"all":        {rivals: []rival{cancel, resize, shut}},
		"full queue": {[]rival{cancel, resize, shut}, []pool.Option{pool.WithQueueLimit(16)}},
	} {
		for _, k := range allKinds {
			bubble(t, name+"/"+k.name, func(t *testing.T) {
				for seed := range uint64(15) {
					p := k.open(t, 3, test.opts...)
					var l ledger
					l.race(t, p, seed, func(random *rand.Rand) {
						if err := test.rivals[random.IntN(len(test.rivals))](p, &l); err != nil {
							testkit.Is(t, err, pool.ErrClosed)
						}
					})
					testkit.OK(t, p.Close())
				}
			})
		}
	}
}
