package pool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/priority"
)

// Snapshot is what a pool and its limited pools were doing at about one moment. It marshals as JSON, and
// its String is a report for people. Win32 has no counterpart.
type Snapshot struct {
	// Stats are the pool's own.
	Stats Stats
	// QueuedInLimited counts the callbacks that are queued in its limited pools, at any depth.
	QueuedInLimited int64
	// Running has one callback for each worker that is in one and for each Call, oldest first.
	Running []Callback
	// Timers and Waits are armed, and Operations of I/O are unfinished.
	Timers, Waits, Operations int
	// StartError is why the last worker failed to start, until one does.
	StartError string
}

// Callback describes a running callback in a [Snapshot]. A task that it runs inline is part of it. Win32 has no counterpart.
type Callback struct {
	// Pool is the name of its pool.
	Pool string
	// Priority is the level at which it runs.
	Priority priority.Level
	// Func is the user's function, as a stack trace names it.
	Func string
	// Stack is where it is now, innermost first.
	Stack string
	// Age is how long it has run. It is never above the truth, nor over 200 ms below it in a process that
	// is keeping up.
	Age time.Duration
	// WaitingFor is the call of this module's that it is blocked in, if any.
	WaitingFor string
}

// Snapshot says what is running, for how long and where, and what is queued or armed. It needs no free
// worker, and works after Close. If a callback is running it stops the world, as a goroutine dump does, so
// call it when something is wrong and use [Pool.Stats] for monitoring. Win32 has no counterpart.
func (p *Pool) Snapshot() Snapshot {
	core, s := p.core(), Snapshot{Stats: p.Stats()}
	if core.Valid() != nil {
		return s
	}
	s.QueuedInLimited = core.QueuedBelow()
	s.Timers, s.Waits, s.Operations = core.Count(sched.Timers), core.Count(sched.Waits), core.Count(sched.Operations)
	if err := core.StartError(); err != nil {
		s.StartError = err.Error()
	}
	if len(core.Running()) == 0 {
		return s
	}
	dump := takeDump()
	for _, r := range core.Running() { // again, so that no age is that of an earlier callback than the stack
		c := Callback{Pool: r.Pool, Priority: r.Priority, Func: functionAt(r.Code), Age: r.Age}
		frames := callbackFrames(dump[r.Goroutine], c.Func)
		c.Stack, c.WaitingFor = format(frames), cmp.Or(r.WaitingFor, blockedIn(frames))
		s.Running = append(s.Running, c)
	}
	slices.SortStableFunc(s.Running, func(a, b Callback) int { return cmp.Compare(b.Age, a.Age) })
	return s
}

// String returns a report of several lines. Callbacks that are alike in all but age are one entry.
func (s Snapshot) String() string {
	var text strings.Builder
	st, name := s.Stats, "unnamed pool"
	if st.Name != "" {
		name = fmt.Sprintf("pool %q", st.Name)
	}
	fmt.Fprintf(&text, "%s: %d running, of at most %d\n", name, st.Running, st.MaxWorkers)
	fmt.Fprintf(&text, "queued: %d high, %d normal, %d low; %d in limited pools\n",
		st.QueuedHigh, st.QueuedNormal, st.QueuedLow, s.QueuedInLimited)
	fmt.Fprintf(&text, "armed: %s, %s, %s\n", count(s.Timers, "timer"), count(s.Waits, "wait"), count(s.Operations, "I/O operation"))
	fmt.Fprintf(&text, "so far: %d submitted, %d completed, %d cancelled, %d panicked, %d rejected\n",
		st.Submitted, st.Completed, st.Canceled, st.Panicked, st.Rejected)
	if s.StartError != "" {
		fmt.Fprintf(&text, "workers fail to start: %s\n", s.StartError)
	}
	for _, e := range fold(s.Running) {
		age := fmt.Sprint(e.oldest.Round(time.Millisecond))
		if youngest := fmt.Sprint(e.youngest.Round(time.Millisecond)); youngest != age {
			age = youngest + " to " + age
		}
		fmt.Fprintf(&text, "\n%s of %v priority, running for %s: %s\n", count(e.count, "callback"), e.Priority, age, e.Func)
		if e.Pool != st.Name {
			fmt.Fprintf(&text, "  in pool %q\n", e.Pool)
		}
		if e.WaitingFor != "" {
			fmt.Fprintf(&text, "  waiting in %s\n", e.WaitingFor)
		}
		for line := range strings.Lines(e.Stack) {
			text.WriteString("    " + line)
		}
	}
	return text.String()
}

// entry is one item of a report: the callbacks that are alike in all but age.
type entry struct {
	Callback         // with no age
	count            int
	youngest, oldest time.Duration
}

// fold returns an entry for each kind of callback, in the order in which the kinds first appear.
func fold(callbacks []Callback) (entries []*entry) {
	byKind := map[Callback]*entry{}
	for _, c := range callbacks {
		age := c.Age
		c.Age = 0
		e := byKind[c]
		if e == nil {
			e = &entry{Callback: c, youngest: age}
			byKind[c], entries = e, append(entries, e)
		}
		e.count, e.youngest, e.oldest = e.count+1, min(e.youngest, age), max(e.oldest, age)
	}
	return entries
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
