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
	{"no second look when a limited queue is emptied", "runq/limited.go", "ready := !q.pool.Permits.Full() && !q.empty()", "ready := !q.pool.Permits.Full() && !q.empty()\nif !ready && q.placed.Load() { q.pool.mu.Unlock(); q.pool.mu.Lock() }", "runq"},
	{"no place after a permit is freed", "runq/limited.go", "above.propagate()", "", "runq"},
	{"a full limited pool is served", "runq/limited.go", "if q.pool.Permits.Full() {\n\t\treturn false", "if false {\nreturn false", "runq"},
	{"a moving place seems to be gone", "runq/take.go", "source, r := n.Value.home.source, Blocked", "q.publish()\nq.pool.mu.Unlock()\nq.pool.mu.Lock()\nsource, r := n.Value.home.source, Blocked", "runq"},
	{"priority is not checked after the peek", "runq/take.go", " || !q.Unrestricted() && !q.MayStart() {", " {", "runq"},
	{"an entry overtakes the ring", "runq/take.go", " || !q.listFirst(q.ring.Head()) ", " ", "runq"},
	{"a thief leaves a stale place", "runq/deque.go", "if stale && !byItsWorker {", "if stale && false {", "runq"},
	{"idle trusts one look", "runq/pool.go", " && p.pushed() == pushed", " && pushed >= 0", "runq"},
	{"the gate leaves the rings open", "runq/pool.go", "\t\t\tq.ring.Close()\n\t\t}\n\t\tp.addHolds(1)", "_ = q\n}\np.addHolds(1)", "runq"},
	{"no look after parking", "workers/group.go", "g.Notify()\n\treturn stays", "return stays", "workers"},
	{"a searcher is not replaced", "workers/group.go", "g.wakeOne(rank, w)", "_ = rank", "workers"},
	{"no look after a raised maximum", "workers/retire.go", "n), n)\n\tg.mu.Unlock()\n\tg.Notify()", "n), n)\ng.mu.Unlock()", "workers"},
	{"a searcher stops counting before it has claimed", "sched/worker.go", "for w.pace.TookPermit();", "if !handed { w.member.Relay() }\nfor w.pace.TookPermit();", "explore"},
	{"a post slips in as its object leaves", "object/object.go", "if next == word || s.posted.CompareAndSwap(word, next) {", "if s.posted.Store(next); true {", "explore"},
	{"a streak takes the last post", "object/object.go", "pending(*memo, counts) < 2 {\n\t\t\treturn", "pending(*memo, counts) < 1 {\nreturn", "explore"},
	{"a waiter does not look again after arming", "await/wait.go", "woken = wait.Signal.Arm()", "woken = wait.Signal.Arm()\ncontinue", "explore"},
	{"a Done channel misses the end", "future/task.go", "if t.Done() {\n\t\tended.Notify()", "if false {\nended.Notify()", "explore"},
	{"a call overtakes the queue", "serial/mailbox.go", "if q.Pool().Empty() {", "if true {", "explore"},
	{"a dozing worker misses a change", "workers/doze.go", "return g.mayDoze.Load() || !g.dozer.CompareAndSwap(w, nil)", "return true", "workers"},
	{"a handed function passes a shut gate", "tree/handoff.go", "if p.Closing() {", "if false {", "explore"},
	{"a guest passes a shut gate", "sched/guest.go", "if p.Closing() {", "if false {", "explore"},
	{"a guest frees its permit and does not look", "tree/permits.go", "p.root.Workers.Notify()", "", "explore"},
	{"a waiter for room does not look again", "room/room.go", "PushBack(&w.node)\n\tr.serve()", "PushBack(&w.node)", "explore"},
	{"a run's rest is taken back in two steps", "values/run.go", "from := r.next.Swap(end); from < end {", "from := r.next.Load(); from < end {\nr.next.Store(end)", "explore"},
	{"a cancel lets a closed Op seem idle", "object/object.go", "defer o.owed.Add(-1)", "o.owed.Add(-1)", "explore"},
	{"an event loop waits before it is armed", "serial/eventloop.go", "\tif queues.First() == nil {\n", "if queues.First() == nil {\ne.armed.Store(false)\ne.armed.Store(true)\n", "explore"},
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
