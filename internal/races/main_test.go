package races_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

var (
	rounds   = flag.Int("rounds", 1, "how many times to run each race")
	seed     = flag.Uint64("seed", 1, "the seed of the races' choices; the scheduler makes its own")
	patience = flag.Duration("patience", time.Minute, "how long one race may take before it counts as hung")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// dice are random choices that any goroutine may make.
type dice struct {
	mu  sync.Mutex
	rng *rand.Rand
}

func (d *dice) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rng.IntN(n)
}

func pick[T any](d *dice, from []T) T { return from[d.roll(len(from))] }

// dawdle lets other goroutines get ahead, by a random amount.
func (d *dice) dawdle() {
	for range d.roll(1 << d.roll(5)) {
		runtime.Gosched()
	}
}

// together calls the functions at once, and waits for them.
func together(fns ...func()) {
	var wg sync.WaitGroup
	start := make(chan struct{})
	for _, fn := range fns {
		wg.Go(func() { <-start; fn() })
	}
	close(start)
	wg.Wait()
}

// during repeats background until the racers have returned.
func during(background func(), racers ...func()) {
	over := make(chan struct{})
	together(func() { together(racers...); close(over) }, func() {
		for {
			background()
			select {
			case <-over:
				return
			default:
				runtime.Gosched()
			}
		}
	})
}

// race runs body in a fresh arena of each shape, times for each round. A race that hangs ends
// the process with every goroutine's stack.
func race(t *testing.T, times, limit int, body func(*arena)) {
	t.Helper()
	d := &dice{rng: rand.New(rand.NewPCG(*seed, uint64(len(t.Name()))))}
	for round := range times * *rounds {
		for _, s := range shapes {
			a := newArena(t, d, s, limit)
			watchdog := time.AfterFunc(*patience, func() {
				debug.SetTraceback("all")
				panic(fmt.Sprintf("%s hangs on a %s pool: %+v", t.Name(), s.name, a.pool.Stats()))
			})
			body(a)
			a.close()
			watchdog.Stop()
			if t.Failed() {
				t.Fatalf("failed in round %d, on a %s pool with a maximum of %d", round, s.name, a.limit)
			}
		}
	}
}
