package model_test

import (
	"flag"
	"fmt"
	"log"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "200", "rapid.steps": "120", "rapid.nofailfile": "true"}
	for name, value := range defaults { // the command line is parsed later, and wins
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	goleak.VerifyTestMain(m)
}

// steps are what a sequence is made of. The weights keep pools open and queues long for a while.
var steps = []struct {
	name   string
	weight int
	take   func(*world)
}{
	{"Limited", 1, (*world).limitPool},
	{"resize", 2, (*world).resizePool},
	{"CancelPending", 1, (*world).cancelPending},
	{"wait for a pool", 1, (*world).awaitPool},
	{"close a pool", 1, (*world).closePool},
	{"submit", 6, (*world).submitOneShot},
	{"submit and await", 2, (*world).submitAwaited},
	{"run a task", 2, (*world).runTask},
	{"use a future", 2, (*world).useFuture},
	{"throttle", 2, (*world).useThrottle},
	{"make an object", 3, (*world).newObject},
	{"use an object", 10, (*world).useObject},
	{"wait for an object", 2, (*world).awaitObject},
	{"close an object", 1, (*world).closeObject},
	{"signal", 2, (*world).useSignal},
	{"wait for a group", 1, (*world).awaitGroup},
	{"close a group", 1, (*world).closeGroup},
	{"act in a callback", 6, (*world).actInside},
	{"end a callback", 7, (*world).endCallback},
	{"give up a wait", 1, (*world).giveUp},
	{"let time pass", 3, (*world).tick},
}

func TestTheLibraryAgreesWithASequentialModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(t)
			defer w.abandon()
			w.populate()
			actions := map[string]func(*rapid.T){"": func(*rapid.T) { w.check() }}
			for _, s := range steps {
				for i := range s.weight {
					// rapid favours the first names, so the prefix mixes the steps.
					actions[fmt.Sprintf("%d %s", s.weight-i, s.name)] = func(*rapid.T) { s.take(w) }
				}
			}
			t.Repeat(actions)
			w.windDown()
		})
	})
}
