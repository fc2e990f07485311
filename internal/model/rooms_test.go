package model_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/petermattis/goid"
	"pgregory.net/rapid"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// A web is a graph that also has bounded keyed queues, and so waits for room and loans. It does not predict who
// starts or who is refused. It notes what happened, and judges that once the bubble has settled.
type web struct {
	ctx    context.Context
	pools  []*graphPool
	queues []*webQueue
	log    []string

	mu     sync.Mutex
	actors []*actor
	faults []error
	seen   map[string]int
}

// A webQueue with both bounds has a keyCapacity of 1, so that it is plain which room a submitter is waiting for.
type webQueue struct {
	real                  *work.KeyedQueue[int, *actor]
	pool                  *graphPool
	capacity, keyCapacity int // 0 for no bound
}

// An actor is a task, a queue's value, or with no pool a goroutine that submits one value.
type actor struct {
	id     int
	pool   *graphPool
	future *task.Future[int]
	queue  *webQueue
	key    int
	orders chan *actor // a task to await or a value to submit; closed to end

	accepted, done bool
	goroutine      int64  // once it has started
	host           *actor // whose place it runs in
	wants, refused *actor // the order that it is blocked in, and the one that has just been refused
}

func (a *actor) running() bool    { return a.goroutine != 0 && !a.done }
func (a *actor) idle() bool       { return a.running() && a.wants == nil }
func (a *actor) submitting() bool { return a.wants != nil && a.wants.queue != nil }

// holds reports whether a running actor has a place in p, of its own or from its host.
func (a *actor) holds(p *graphPool) bool { return a != nil && (a.pool.within(p) || a.host.holds(p)) }

func (w *web) newActor(a *actor) *actor {
	w.mu.Lock()
	defer w.mu.Unlock()
	a.id, a.orders = len(w.actors), make(chan *actor)
	w.actors = append(w.actors, a)
	return a
}

func (w *web) those(fits func(*actor) bool) []*actor {
	return slices.DeleteFunc(slices.Clone(w.actors), func(a *actor) bool { return !fits(a) })
}

// loanOrigin finds the lender's goroutine in the stack of a loan. No call tells which of several waiters has lent.
var loanOrigin = regexp.MustCompile(`(?s)\.Lend\.func.*created by .* in goroutine (\d+)`)

func (w *web) run(a *actor) {
	place := goid.Get()
	if a.queue != nil {
		if match := loanOrigin.FindSubmatch(debug.Stack()); match != nil {
			place, _ = strconv.ParseInt(string(match[1]), 10, 64)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if hosts := w.those(func(h *actor) bool { return h.running() && h.goroutine == place && w.guestOf(h) == nil }); len(hosts) > 0 {
		a.host = hosts[0]
	}
	if a.host != nil && a.queue != nil {
		w.seen["loans"]++
	}
	a.goroutine = goid.Get()
	for !a.done {
		w.mu.Unlock()
		order, ok := <-a.orders
		var err error
		switch {
		case ok && order.queue != nil:
			err = order.queue.real.SubmitContext(w.ctx, order.key, order)
		case ok:
			_, err = order.future.Wait(w.ctx)
		}
		w.mu.Lock()
		a.wants, a.done = nil, !ok || a.pool == nil
		switch {
		case errors.Is(err, pool.ErrDeadlock):
			a.refused = order
		case err != nil:
			w.faults = append(w.faults, err)
		case ok:
			order.accepted = true
		}
	}
}

func (w *web) guestOf(a *actor) *actor {
	if i := slices.IndexFunc(w.actors, func(g *actor) bool { return g.host == a && g.running() }); i >= 0 {
		return w.actors[i]
	}
	return nil
}

// values returns those of a queue that hold its room.
func (w *web) values(q *webQueue) []*actor {
	return w.those(func(v *actor) bool { return v.queue == q && (v.accepted || v.goroutine != 0) && !v.done })
}

// A forecast is the set of actors that can get on, if all that are not waiting end.
type forecast struct {
	*web
	free map[*actor]bool
}

func (f forecast) taken(p *graphPool) int {
	return len(f.those(func(a *actor) bool { return a.running() && !f.free[a] && a.pool.within(p) && !a.host.holds(p) }))
}

// mayStart reports whether a callback of p can get its places, counting those of a lender, which may be nil.
func (f forecast) mayStart(p *graphPool, lender *actor) bool {
	for ; p != nil; p = p.parent {
		if lender.holds(p) && p.most == 1 || !lender.holds(p) && f.taken(p) >= p.most {
			return false
		}
	}
	return true
}

// mayLend reports whether a waiter for room can start a value in its own place.
func (f forecast) mayLend(a *actor) bool {
	q := a.wants.queue
	values := f.values(q)
	return len(values) > 0 && f.mayStart(q.pool, a) && !slices.ContainsFunc(values, func(v *actor) bool { return v.running() && !f.free[v] })
}

func (f forecast) getsRoom(a *actor) bool {
	q, key := a.wants.queue, a.wants.key
	holders := f.values(q)
	ofKey := slices.DeleteFunc(slices.Clone(holders), func(v *actor) bool { return v.key != key })
	switch {
	case q.keyCapacity > 0 && len(ofKey) >= q.keyCapacity:
		holders = ofKey
	case q.capacity == 0 || len(holders) < q.capacity:
		// There is room, unless a lender has it until its loan ends.
		return !slices.ContainsFunc(f.actors, func(l *actor) bool {
			return q.keyCapacity > 0 && l.wants != nil && l.wants.queue == q && l.wants.key == key && f.guestOf(l) != nil && !f.free[l]
		})
	}
	return slices.ContainsFunc(holders, func(v *actor) bool { return f.free[v] }) || f.mayLend(a)
}

func (f forecast) getsOn(a *actor) bool {
	switch guest := f.guestOf(a); {
	case a.done:
		return true
	case a.goroutine == 0:
		behind := func(v *actor) bool { return v.key == a.key && v.running() && !f.free[v] }
		return f.mayStart(a.pool, nil) && (a.queue == nil || !slices.ContainsFunc(f.values(a.queue), behind))
	case guest != nil:
		return f.free[guest]
	case a.wants == nil:
		return true
	case a.wants.queue == nil:
		return f.free[a.wants]
	}
	return f.getsRoom(a)
}

// stuck plays the web forward, and returns the waits that are left over.
func (w *web) stuck() []*actor {
	f := forecast{w, map[*actor]bool{}}
	for more := true; more; {
		more = false
		for _, a := range w.actors {
			if !f.free[a] && f.getsOn(a) {
				f.free[a], more = true, true
			}
		}
	}
	return w.those(func(a *actor) bool { return a.wants != nil && !f.free[a] })
}

func (w *web) fatalf(t *rapid.T, format string, args ...any) {
	t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(w.log, "\n"))
}

// judge checks the web after a step, and returns how many waits were refused. No cycle may be left. Putting any one
// refused wait back must make one, which shows that it was in a cycle, and that no other was refused for the same.
func (w *web) judge(t *rapid.T) (refusals int) {
	synctest.Wait()
	w.checkPlaces(t)
	time.Sleep(refusalTime)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := errors.Join(w.faults...); err != nil {
		w.fatalf(t, "%v", err)
	}
	if stuck := w.stuck(); len(stuck) > 0 {
		w.fatalf(t, "the wait of %d is left in a deadlock", stuck[0].id)
	}
	for _, a := range w.those(func(a *actor) bool { return a.refused != nil }) {
		w.log = append(w.log, fmt.Sprintf("  %d is refused", a.id))
		a.wants = a.refused
		if !slices.Contains(w.stuck(), a) {
			w.fatalf(t, "the wait of %d was refused, though it could have ended", a.id)
		}
		if q := a.wants.queue; q != nil && q.capacity == 0 {
			w.seen["refused waits for a key's room"]++
		}
		a.wants, a.refused = nil, nil
		refusals++
	}
	return refusals
}

// checkPlaces checks that no pool is above its maximum, and that whoever could lend has done so with no time passing.
func (w *web) checkPlaces(t *rapid.T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := forecast{web: w}
	for i, p := range w.pools {
		if n := now.taken(p); n > p.most {
			w.fatalf(t, "%d places of pool %d are taken", n, i)
		}
	}
	for _, a := range w.actors {
		if a.submitting() && w.guestOf(a) == nil && now.mayLend(a) {
			w.fatalf(t, "%d has not lent its place", a.id)
		}
	}
}

func (w *web) populate(t *rapid.T) {
	w.pools = drawGraphPools(t, 3)
	for i, p := range w.pools {
		w.log = append(w.log, fmt.Sprintf("pool %d has maximum %d and parent %d", i, p.most, slices.Index(w.pools, p.parent)))
	}
	for i := range rapid.IntRange(1, 2).Draw(t, "queues") {
		bounds := rapid.SampledFrom([][2]int{{2, 0}, {0, 1}, {2, 1}, {0, 2}, {3, 0}, {3, 1}, {1, 0}}).Draw(t, "bounds")
		q := &webQueue{pool: rapid.SampledFrom(w.pools).Draw(t, "pool"), capacity: bounds[0], keyCapacity: bounds[1]}
		var opts []work.QueueOption
		if q.capacity > 0 {
			opts = append(opts, work.WithCapacity(q.capacity))
		}
		if q.keyCapacity > 0 {
			opts = append(opts, work.WithKeyCapacity(q.keyCapacity))
		}
		var err error
		q.real, err = work.NewKeyedQueue(func(_ *work.Instance, _ int, a *actor) { w.run(a) }, environ.CallbackEnviron{Pool: q.pool.real}, opts...)
		if err != nil {
			t.Fatal(err)
		}
		w.queues = append(w.queues, q)
		w.log = append(w.log, fmt.Sprintf("queue %d on pool %d has capacities %v", i, slices.Index(w.pools, q.pool), bounds))
	}
}

func (w *web) startTask(t *rapid.T) {
	a := w.newActor(&actor{pool: rapid.SampledFrom(w.pools).Draw(t, "pool")})
	w.log = append(w.log, fmt.Sprintf("%d is a task on pool %d", a.id, slices.Index(w.pools, a.pool)))
	a.future = task.Run(environ.CallbackEnviron{Pool: a.pool.real}, func(*work.Instance) (int, error) { w.run(a); return 0, nil })
}

func (w *web) outsider() *actor {
	a := w.newActor(new(actor))
	go w.run(a)
	return a
}

func (w *web) submitAny(t *rapid.T, a *actor) {
	w.submit(a, rapid.SampledFrom(w.queues).Draw(t, "queue"), rapid.IntRange(0, 2).Draw(t, "key"))
}

// crowd fills a queue with values of different keys, and puts one more submitter in line. Few webs would come to that by chance.
func (w *web) crowd(t *rapid.T, q *webQueue) {
	for key := range q.capacity {
		w.submit(w.outsider(), q, key)
		w.judge(t)
	}
	w.submit(w.outsider(), q, rapid.IntRange(0, 2).Draw(t, "key"))
	w.judge(t)
}

func (w *web) submit(a *actor, q *webQueue, key int) {
	v := w.newActor(&actor{pool: q.pool, queue: q, key: key})
	w.log = append(w.log, fmt.Sprintf("%d submits %d to queue %d, key %d", a.id, v.id, slices.Index(w.queues, q), v.key))
	w.order(a, v)
}

func (w *web) order(a, what *actor) {
	w.mu.Lock()
	a.wants = what
	w.mu.Unlock()
	a.orders <- what
}

// step does one thing, and judges the outcome.
func (w *web) step(t *rapid.T) {
	idle := w.those((*actor).idle)
	tasks := w.those(func(a *actor) bool { return a.future != nil && !a.done })
	action := rapid.SampledFrom([]string{"submit", "outside", "await", "end", "task", "submit", "await", "end", "submit"}).Draw(t, "action")
	switch {
	case action == "outside":
		w.submitAny(t, w.outsider())
	case action == "task" || len(idle) == 0 || action == "await" && len(tasks) == 0:
		w.startTask(t)
	case action == "submit":
		w.submitAny(t, idle[rapid.IntRange(0, len(idle)-1).Draw(t, "actor")])
	case action == "await":
		a, other := idle[rapid.IntRange(0, len(idle)-1).Draw(t, "actor")], tasks[rapid.IntRange(0, len(tasks)-1).Draw(t, "task")]
		w.log = append(w.log, fmt.Sprintf("%d awaits %d", a.id, other.id))
		w.order(a, other)
	default:
		w.end(t, idle[rapid.IntRange(0, len(idle)-1).Draw(t, "actor")])
		return
	}
	w.judge(t)
}

// end ends an actor. No wait begins then, but the room that it frees may let in a value that closes a cycle.
func (w *web) end(t *rapid.T, a *actor) {
	var held []*actor
	for _, s := range w.those((*actor).submitting) {
		held = append(held, s.wants)
	}
	w.log = append(w.log, fmt.Sprintf("%d ends", a.id))
	close(a.orders)
	if w.judge(t) > 0 && slices.ContainsFunc(held, func(v *actor) bool { return v.accepted }) {
		w.seen["cycles that a submission closed"]++
	}
}

// drain ends the actors one by one. None may be left over.
func (w *web) drain(t *rapid.T) {
	for {
		idle := w.those((*actor).idle)
		if len(idle) == 0 {
			break
		}
		w.end(t, idle[0])
	}
	if left := w.those(func(a *actor) bool { return !a.done && (a.queue == nil || a.accepted) }); len(left) > 0 {
		w.fatalf(t, "%d never ends", left[0].id)
	}
}

// abandon lets the bubble end, even after a failure.
func (w *web) abandon(t *rapid.T, cancel func()) {
	cancel()
	synctest.Wait()
	for _, a := range w.those(func(a *actor) bool { return !a.done }) {
		close(a.orders)
	}
	for _, p := range w.pools {
		if err := p.real.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestWaitsForRoomLendOrAreRefusedOnceForEachCycle(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			ctx, cancel := context.WithCancel(context.Background())
			w := &web{ctx: ctx, seen: seen}
			defer w.abandon(t, cancel)
			w.populate(t)
			if rapid.Bool().Draw(t, "crowded") {
				w.crowd(t, w.queues[0])
			}
			for range rapid.IntRange(0, 40).Draw(t, "steps") {
				w.step(t)
			}
			w.drain(t)
		})
	})
	t.Log(seen)
	for _, event := range []string{"loans", "refused waits for a key's room", "cycles that a submission closed"} {
		if seen[event] == 0 {
			t.Errorf("the webs had no %s", event)
		}
	}
}
