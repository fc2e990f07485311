//go:build explore

package explore_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var plant = flag.Bool("plant", false, "build the core with each planted fault, and check that the explorer finds it")

// Each fault replaces one piece of a file in internal, and must be found by the scenarios of one package.
var faults = []struct{ name, file, sound, broken, foundIn string }{
	{"no link counter in the tail", "fifo/fifo.go", "thawed := tail&^(links|linking) | (tail+oneLink)&links", "thawed := tail &^ linking", "fifo"},
	{"a ring is linked after a stale look", "fifo/fifo.go", "if last.links == tail&links {", "if true {", "fifo"},
	{"a slot is published before it is filled", "fifo/fifo.go", "s.value = v\n\t\t\ts.stamp.Store(free | full)", "s.stamp.Store(free | full)\nq.Head()\ns.value = v", "fifo"},
	{"a slot is freed before it is read", "fifo/fifo.go", "v, f.slot.value = f.slot.value, v\n\tf.slot.stamp.Store(f.freed)", "f.slot.stamp.Store(f.freed)\nq.Head()\nv, f.slot.value = f.slot.value, v", "fifo"},
	{"a ring is left too early", "fifo/fifo.go", "next != nil && head >= next.start", "next != nil", "fifo"},
	{"no second look when a limited queue is emptied", "sched/source.go", "queued := !l.empty()", "queued := !l.empty()\nif !queued && l.backlog.placed.Load() { l.pool.root.mu.Unlock(); l.pool.root.mu.Lock() }", "sched"},
	{"no place after a permit is freed", "sched/permits.go", "above.permitsChanged()", "", "sched"},
	{"a full limited pool is served", "sched/source.go", "if l.pool.permits.full() {\n\t\treturn false", "if false {\nreturn false", "sched"},
	{"a moving place seems to be gone", "sched/claim.go", "ok := n.Value.home.source.Claim(c)", "q.publish()\nq.pool.root.mu.Unlock()\nq.pool.root.mu.Lock()\nok := n.Value.home.source.Claim(c)", "sched"},
	{"priority is not checked after the peek", "sched/claim.go", " || !q.unrestricted() && !c.MayStart(q) {", " {", "sched"},
	{"an entry overtakes the ring", "sched/claim.go", " || !q.listFirst(q.ring.Head()) ", " ", "sched"},
	{"a thief leaves a stale place", "sched/deque.go", "if stale && c.worker.deque(c.queue) != d {", "if stale && false {", "sched"},
	{"idle trusts one look", "sched/close.go", "return pushed == 0", "return true", "sched"},
	{"closing leaves the rings open", "sched/close.go", "q.ring.Close()", "_ = q", "sched"},
	{"a withdrawal does not hold the pool", "sched/entry.go", "q.pool.Hold() // or the pool could be idle before the count is right\n\tdefer q.pool.Unhold()", "", "explore"},
	{"a spawn does not look again whether the pool is terminated", "future/task.go", "if p.Terminated() { // perhaps only now", "if held, _ := t.entry.Stage(); held { //", "explore"},
	{"no look after parking", "workers/group.go", "g.Notify()\n\treturn stays", "return stays", "workers"},
	{"a searcher is not replaced", "workers/group.go", "g.wakeOne(rank, w)", "_ = rank", "workers"},
	{"no look after a raised maximum", "sched/permits.go", "r.workers.Notify()", "", "explore"},
	{"a searcher stops counting before it has claimed", "sched/worker.go", "\tw.ran = 0\n", "w.ran = 0\nw.member.Relay()\n", "explore"},
	{"a post slips in as its object leaves", "object/object.go", "if next == word || o.posted.CompareAndSwap(word, next) {", "if o.posted.Store(next); true {", "explore"},
	{"a streak takes the last post", "object/object.go", "if pending(*seen, counts) < 2 ||", "if pending(*seen, counts) < 1 ||", "explore"},
	{"a waiter does not look again after arming", "await/wait.go", "woken = wait.Signal.Arm()", "woken = wait.Signal.Arm()\ncontinue", "explore"},
	{"a Done channel misses the end", "future/task.go", "if t.Done() {\n\t\tended.Notify()", "if false {\nended.Notify()", "explore"},
	{"a call overtakes the queue", "serial/mailbox.go", "if q.Pool().Empty() {", "if true {", "explore"},
	{"a dozing worker misses a change", "workers/doze.go", "return g.mayDoze.Load() || !g.dozer.CompareAndSwap(w, nil)", "return true", "workers"},
	{"a guest enters a closing pool", "future/call.go", "|| !q.Pool().Closing()", "|| true", "explore"},
	{"a guest frees its permit and does not look", "sched/here.go", "r.workers.Notify()", "", "explore"},
	{"a freed permit wakes no borrower", "sched/permits.go", "p.borrowers.wakeFirst()", "", "explore"},
	{"a waiter for room does not look again", "sema/sema.go", "s.waiters.Add(w, first)\n\ts.serve()", "s.waiters.Add(w, first)", "explore"},
	{"a run's rest is taken back in two steps", "values/run.go", "from := r.next.Swap(end); from < end {", "from := r.next.Load(); from < end {\nr.next.Store(end)", "explore"},
	{"a cancel lets a closed Op seem idle", "object/object.go", "o.owed.Add(1)\n\tn, tidy := drop()", "n, tidy := drop()\no.owed.Add(1)", "explore"},
	{"a lender is not told that the pool has filled", "sched/lend.go", "above.watched.Store(true)", "_ = above", "explore"},
	{"a lender overlooks a worker that has just served the backlog", "sched/lend.go", "(b == nil || b.servers.Load() == 0)", "(b == nil || true)", "explore"},
	{"a lender is not told that the last search has ended", "sched/worker.go", "p.tellWatchers()", "", "explore"},
	{"a lender is not told that a worker has chosen", "sched/lend.go", "w.root.filled.Notify()", "", "explore"},
	{"a waiter leaves a turnstile and wakes no other", "sched/lend.go", "old.wakeFirst()", "", "explore"},
	{"a lender keeps its turn while the borrower waits", "await/room.go", "w.Queue, take, w.withdraw)", "w.Queue, take, nil)", "explore"},
	{"a backlog keeps its share with nothing to run", "sched/turn.go", "b.place.sync()", "", "explore"},
	{"a value is merged into one that has started", "values/merge.go", "f.queued, v.value, false", "f.queued, v.value, true", "explore"},
	{"a waiter overtakes urgent work", "sched/claim.go", "return c.forWaiter || q.MayStart() }", "return c.forWaiter || c.worker != nil && c.worker.takingPart || q.MayStart() }", "explore"},
	{"a joiner overtakes the ring", "sched/entry.go", " && q.listFirst(q.ring.Head()) && q.MayStart())", " && q.MayStart())", "explore"},
	{"a joiner overtakes an entry", "sched/entry.go", "q.items.Front() == e.node() && ", "", "explore"},
	{"a waiter breaks the order of a pool of one", "sched/part.go", "if b != nil && q.pool.Max() == 1 && !b.unopposed(q) {", "if false {", "explore"},
	{"a solo loop's timer is not set again", "values/solo.go", "l.timerSet.Store(false)\n", "", "explore"},
	{"a solo loop does not look again whether it may hide", "values/solo.go", " == 0 || !q.MayHide() {", " == 0 {", "explore"},
	{"a solo loop outlives Terminate", "sched/close.go", "r.reveal()", "", "explore"},
	{"a first callback of lower priority overtakes a solo loop", "sched/queue.go", "r.reveal()", "", "explore"},
	{"a joiner stays in a turnstile", "future/join.go", "w.EndWait()", "", "explore"},
	{"an event loop waits before it is armed", "serial/eventloop.go", "\tif !w.Pool().Ready() {\n", "if !w.Pool().Ready() {\ne.armed.Store(false)\ne.armed.Store(true)\n", "explore"},
}

// Without -plant this only checks that the faults still apply. With it, it takes a few minutes.
func TestPlantedFaultsAreFoundAndReplayed(t *testing.T) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			path := must(filepath.Abs(filepath.Join("..", f.file)))
			source := string(must(os.ReadFile(path)))
			if n := strings.Count(source, f.sound); n != 1 {
				t.Fatalf("%s has the text to replace %d times", f.file, n)
			}
			if !*plant {
				return
			}
			dir := t.TempDir()
			write := func(name string, data []byte) string {
				name = filepath.Join(dir, name)
				if err := os.WriteFile(name, data, 0o600); err != nil {
					t.Fatal(err)
				}
				return name
			}
			broken := write("broken.go", []byte(strings.Replace(source, f.sound, f.broken, 1)))
			overlay := write("overlay.json", must(json.Marshal(map[string]map[string]string{"Replace": {path: broken}})))
			explore := func(args ...string) []string {
				args = append([]string{"test", "-tags=explore", "-vet=off", "-failfast", "-timeout=2m", "-overlay=" + overlay, "../" + f.foundIn}, args...)
				out, _ := exec.CommandContext(t.Context(), "go", args...).CombinedOutput() // it is meant to fail
				found := regexp.MustCompile(`(?s)run \d+: ([^\n]*).*?replay with: -run '(\S+)' -explore.schedule (\S+)`).FindStringSubmatch(string(out))
				if found == nil {
					t.Fatalf("not found by go %v:\n%.2000s", args, out)
				}
				return found
			}
			found := explore("-run=^TestExplore")
			if again := explore("-run="+found[2], "-explore.schedule="+found[3]); again[1] != found[1] {
				t.Errorf("found %q, but the replay gave %q", found[1], again[1])
			}
			t.Log(found[2], found[1])
		})
	}
}
