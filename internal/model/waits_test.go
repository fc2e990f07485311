package model_test

import (
	"context"
	"errors"
	"slices"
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

// A graph is tasks on several pools, which the test tells one at a time to await one another or to end.
type graph struct {
	pools []*graphPool
	tasks []*graphTask

	mu              sync.Mutex
	refused, inline int
}

type graphPool struct {
	real   *pool.Pool
	parent *graphPool
	most   int
}

type graphTask struct {
	pool      *graphPool
	future    *task.Future[int]
	orders    chan *graphTask // to await; closed to end
	goroutine int64           // once it has started
	awaits    *graphTask
	done      bool
}

// refusalTime is how long the library may take to find a cycle.
const refusalTime = 100 * time.Millisecond

func (p *graphPool) within(above *graphPool) bool {
	return p != nil && (p == above || p.parent.within(above))
}

func (g *graph) run(t *graphTask) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t.goroutine = goid.Get()
	if slices.ContainsFunc(g.tasks, func(other *graphTask) bool { return other.awaits == t && other.goroutine == t.goroutine }) {
		g.inline++
	}
	for {
		g.mu.Unlock()
		other, ok := <-t.orders
		var err error
		if ok {
			_, err = other.future.Wait(context.Background())
		}
		g.mu.Lock()
		if t.awaits, t.done = nil, !ok; t.done {
			return
		}
		if errors.Is(err, pool.ErrDeadlock) {
			g.refused++
		}
	}
}

// deadlocked plays the graph forward, ending whatever can end, and reports whether a wait is left over. That is
// the definition, and not the library's method.
func (g *graph) deadlocked() bool {
	ended := map[*graphTask]bool{nil: true}
	mayStart := func(t *graphTask) bool {
		for p := t.pool; p != nil; p = p.parent {
			running := 0
			for _, other := range g.tasks {
				if other.goroutine != 0 && !ended[other] && other.pool.within(p) {
					running++
				}
			}
			if running >= p.most {
				return false
			}
		}
		return true
	}
	for range g.tasks {
		for _, t := range g.tasks {
			ended[t] = ended[t] || t.goroutine != 0 && ended[t.awaits] || t.goroutine == 0 && mayStart(t)
		}
	}
	return slices.ContainsFunc(g.tasks, func(t *graphTask) bool { return t.awaits != nil && !ended[t] })
}

func drawGraphPools(t *rapid.T, most int) (pools []*graphPool) {
	for i := range rapid.IntRange(1, most).Draw(t, "pools") {
		p := &graphPool{most: rapid.IntRange(1, 3).Draw(t, "maximum")}
		var err error
		if parent := rapid.IntRange(-2, i-1).Draw(t, "parent"); parent < 0 {
			p.real, err = pool.New(pool.WithMaxWorkers(p.most))
		} else {
			p.parent = pools[parent]
			p.real, err = p.parent.real.Limited(p.most)
		}
		if err != nil {
			t.Fatal(err)
		}
		pools = append(pools, p)
	}
	return pools
}

func newGraph(t *rapid.T) *graph {
	g := &graph{pools: drawGraphPools(t, 4)}
	for range rapid.IntRange(2, 14).Draw(t, "tasks") {
		next := &graphTask{pool: rapid.SampledFrom(g.pools).Draw(t, "pool"), orders: make(chan *graphTask)}
		g.tasks = append(g.tasks, next)
		next.future = task.Run(environ.CallbackEnviron{Pool: next.pool.real}, func(*work.Instance) (int, error) { g.run(next); return 0, nil })
		synctest.Wait()
	}
	return g
}

// finish ends every task. If a deadlock has been missed, the bubble fails.
func (g *graph) finish(t *rapid.T) {
	g.mu.Lock()
	for _, each := range g.tasks {
		if !each.done {
			close(each.orders)
		}
	}
	g.mu.Unlock()
	for _, p := range g.pools {
		if err := p.real.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestAWaitIsCutExactlyWhenAModelFindsADeadlock(t *testing.T) {
	var deadlocks, legalWaits int
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			g, deadlocked := newGraph(t), false
			for !deadlocked {
				free := slices.DeleteFunc(slices.Clone(g.tasks), func(t *graphTask) bool { return t.goroutine == 0 || t.done || t.awaits != nil })
				if len(free) == 0 {
					break
				}
				next := free[rapid.IntRange(0, len(free)-1).Draw(t, "task")]
				other := g.tasks[len(g.tasks)-1-rapid.IntRange(0, len(g.tasks)-1).Draw(t, "other")]
				if other.done || rapid.IntRange(0, 5).Draw(t, "action") == 5 {
					close(next.orders)
				} else {
					next.awaits = other
					if deadlocked = g.deadlocked(); !deadlocked {
						legalWaits++
					}
					next.orders <- other
				}
				time.Sleep(refusalTime)
				synctest.Wait()
				if !deadlocked && g.refused+g.inline > 0 {
					t.Errorf("with no deadlock, %d waits were refused and %d ran their task", g.refused, g.inline)
					break
				}
			}
			if g.finish(t); deadlocked {
				deadlocks++
				if g.refused > 1 || g.refused+g.inline == 0 {
					t.Errorf("in a deadlock, %d waits were refused and %d ran their task", g.refused, g.inline)
				}
			}
		})
	})
	if deadlocks == 0 || legalWaits == 0 {
		t.Errorf("the graphs had %d deadlocks and %d legal waits", deadlocks, legalWaits)
	}
}
