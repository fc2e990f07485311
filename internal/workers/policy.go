package workers

import (
	"math"
	"slices"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// policy decides how many workers run at once. It only keeps state: its callers read the clock and take the lock.
//
// The aim is that of a Windows completion port: as many workers computing as there are processors, and any
// number blocked. A worker is active while it is taken to be computing, and only an active one starts a
// callback. There is a slot for one more while fewer than the target are active at its priority or above. To
// free a slot, one that is known to be blocked is made inactive; when its callback ends it must find a slot
// again, or park. That alone brings the pool back down.
//
// Go does not say whether a goroutine is blocked, but three things give it away:
//
//   - Another worker has got its processor, too soon for a time slice to have ended (sawPrevious).
//   - Fewer goroutines are running or runnable than there are active workers (sawLoad).
//   - Failing those, it has been in one callback for long. That may be wrong, so the time grows with the
//     number of goroutines that such guesses have left runnable (suspect).
//
// Callbacks that block and then compute would slip past all that, and wake up in their hundreds. So slots are
// freed no faster than the processors can do what those callbacks have been seen to need (paced). Until that
// has been seen they are taken to need a millisecond, so a pool starts slowly. The figure fades only while it
// keeps callbacks waiting, so it lasts from one burst to the next (fade).
//
// A goroutine in C or in a system call has left its processor, whether it computes or not. Such goroutines
// count as runnable for as long as the process uses most of the cores that Go leaves idle (sawUse).
type policy struct {
	procs, min int
	active     []*activity
	crowded    xsync.Bool // more are active than the target, because of their priorities

	suspects       int           // made inactive on suspicion, and still in that callback
	runnableBefore int           // the fewest runnable goroutines since the first of them
	aloneAt        time.Duration // when the workers last accounted for all that wanted a processor

	lookedAt       time.Duration
	runnable       int           // at the last look
	others, queued int           // estimates: goroutines that are not workers and want a processor; workers that await one
	queuedAt       time.Duration // since when at least two workers have been awaiting each processor
	cost           time.Duration // the processor time that a callback takes after it has blocked
	wakingAt       time.Duration // when a worker last came out of a callback that had blocked
	proof          int           // how many quick ends it would take to put cost in doubt
	measured       bool          // or else cost is only a guess
	due            time.Duration // when the callbacks admitted so far will have had that time

	used, usedAt time.Duration // the process's processor time, and when that was read
	outsideIdle  time.Duration // above 0 if goroutines outside Go seem to be blocked; see sawUse
	outside      int           // how many of them count as runnable
}

const (
	instant       = 10 * time.Microsecond  // less than passes between two pre-emptions on one processor
	timeSlice     = 10 * time.Millisecond  // the least that Go gives a goroutine, unless it inherits one
	patience      = 250 * time.Millisecond // before a suspicion, and again for each that was wrong; less beside others
	maxProof      = 256
	firstCost     = time.Millisecond
	costHalfLife  = 150 * time.Millisecond // with no new evidence
	quickHalfLife = 2 * time.Millisecond   // of a mere guess, while the workers leave a processor idle
)

// activity is one worker's part of the policy's state.
type activity struct {
	// status is 0 if the worker is inactive, and otherwise its rank plus 1. The worker compares it with that
	// before each callback, so while the watched bit stays set it is still in the same one.
	status    xsync.Uint32
	since     time.Duration // when the bit was set
	index     int           // in the policy's active
	runnable  int           // how many goroutines were runnable as its callback began
	arrived   time.Duration // when it was first seen on its present processor
	blockedAt time.Duration // when it was last found to be blocked
	blocked   bool
	woke      bool // its last callback was known to block
	suspect   bool
}

const watched = 4

func (a *activity) rank() int       { return int(a.status.Load()&^watched) - 1 }
func (a *activity) isWatched() bool { return a.status.Load()&watched != 0 }

// isQuick reports whether the worker is active, and nothing has asked whether its callback blocks.
func (a *activity) isQuick() bool {
	s := a.status.Load()
	return s != 0 && s&watched == 0
}

func (a *activity) watch(now time.Duration) {
	if s := a.status.Load(); s != 0 && s&watched == 0 && a.status.CompareAndSwap(s, s|watched) {
		a.since = now
	}
}

// A trace is what a worker leaves on its processor as it starts a callback, or is refused one.
type trace struct {
	worker *activity
	at     time.Duration
}

// load is the state of Go's scheduler, as one running goroutine saw it.
type load struct {
	procs, cores      int
	running, runnable int // the observer included
	outside           int // goroutines in C or in a system call
	searchers         int // the observer not included
	busy              int // workers that hold a permit, the observer not included
}

func (p *policy) target() int { return max(p.procs, p.min) }

func (p *policy) hasSlot(rank int) bool {
	if len(p.active) < p.target() {
		return true
	}
	n := 0
	for _, a := range p.active {
		if a.rank() <= rank {
			n++
		}
	}
	return n < p.target()
}

func (p *policy) activate(a *activity, rank int) {
	xsync.Assert(!xsync.Checked || !slices.Contains(p.active, a), "a worker is active once")
	a.status.Store(uint32(rank + 1))
	a.index = len(p.active)
	p.setActive(append(p.active, a))
}

func (p *policy) deactivate(a *activity) {
	if a.status.Load() != 0 {
		a.status.Store(0)
		last := len(p.active) - 1
		p.active[a.index] = p.active[last]
		p.active[last].index = a.index
		p.active[last] = nil
		p.setActive(p.active[:last])
	}
}

func (p *policy) setActive(active []*activity) {
	p.active = active
	if crowded := len(active) > p.target(); crowded != p.crowded.Load() {
		p.crowded.Store(crowded)
	}
}

// forget makes a worker inactive, and drops what was known or suspected about its callback.
func (p *policy) forget(a *activity) {
	p.deactivate(a)
	if a.suspect {
		p.suspects--
	}
	a.blocked, a.suspect = false, false
}

// resume forgets a worker's last callback, and reports whether it can be active for the next without being watched. One whose
// callbacks are slow stays watched: that costs it nothing, and they may be the kind that blocks.
func (p *policy) resume(a *activity, rank int, now time.Duration) bool {
	slow := (a.isWatched() || a.blocked) && now-a.since > 10*instant
	a.woke = a.blocked && !a.suspect
	p.forget(a)
	return p.hasSlot(rank) && !slow
}

// watchAll marks every active worker as watched, so that each must ask to be admitted for its next callback.
func (p *policy) watchAll(now time.Duration) {
	for _, a := range p.active {
		a.watch(now)
	}
}

// admit makes a worker active and watched, in a free slot or in that of a blocked worker. It reports whether it could.
func (p *policy) admit(a *activity, rank int, now time.Duration) bool {
	if !p.findSlot(rank, now) {
		return false
	}
	p.activate(a, rank)
	a.watch(now)
	a.runnable = p.runnable
	return true
}

// follow starts to watch an active worker whose callback is beginning, and notes what its spare needs to tell if that blocks.
func (p *policy) follow(a *activity, now time.Duration) {
	a.watch(now)
	a.runnable = -1 // unknown
	if p.suspects > 0 || now-p.lookedAt < pollInterval/4 {
		// It probably replaces a blocked one, after a fresh look. With no figure, a spare that is slow to start
		// would miss its blocking, and so for each one after it: all would wait to be suspected, one by one.
		a.runnable, a.arrived = p.runnable, now
	}
}

// findSlot reports whether makeSlot succeeds, if need be after suspecting a worker of being blocked.
func (p *policy) findSlot(rank int, now time.Duration) bool {
	return p.makeSlot(rank, now) || p.suspect(rank, now) && p.makeSlot(rank, now)
}

// makeSlot makes blocked workers inactive until there is a slot at this rank, and reports whether there is one.
func (p *policy) makeSlot(rank int, now time.Duration) bool {
	for !p.hasSlot(rank) {
		i := slices.IndexFunc(p.active, func(a *activity) bool { return a.blocked && a.rank() <= rank })
		if i < 0 || !p.active[i].suspect && !p.paced(now) {
			return false
		}
		p.deactivate(p.active[i])
	}
	return true
}

// paced reports whether one more callback may start in place of a blocked one, and books its cost. It lets
// a quarter more start than the processors can serve, so as never to leave them idle, until a queue builds.
func (p *policy) paced(now time.Duration) bool {
	if p.cost < 2*instant {
		return true // parking and waking would cost about as much as the callback
	}
	each, slack := p.cost/time.Duration(p.procs), timeSlice/4
	if p.others > 0 {
		slack = timeSlice // or each other goroutine would get a whole slice for each quarter slice of the pool's
	}
	if p.due > now+slack || each*time.Duration(p.queued) > slack {
		return false
	}
	p.due = max(p.due, now) + each*4/5
	return true
}

// sawPrevious marks the worker that left trace t as blocked, if a has got its processor too soon for a pre-emption. The worker
// a has just finished a callback, or with finished false is a spare.
func (p *policy) sawPrevious(a *activity, t trace, now time.Duration, finished bool) {
	previous, gap := t.worker, now-t.at
	if previous != a {
		a.arrived = now
	}
	switch {
	case previous == nil:
		return
	case !previous.isWatched() || previous.since != t.at: // it has moved on
	case finished:
		if now-previous.arrived < timeSlice/2 && p.outside == 0 {
			previous.blocked, previous.blockedAt = true, now
			if a.woke {
				p.wakingAt = now
			}
		}
	case gap < instant || now-previous.arrived < timeSlice/2 && p.runnable <= previous.runnable:
		// A spare inherits its waker's time slice, which may be nearly over, and so would the next spare.
		// But if the waker was pre-empted, one more goroutine is runnable.
		previous.blocked, previous.blockedAt = true, now
	case gap < 10*instant && now-p.wakingAt < pollInterval && p.cost < 2*instant && p.outside == 0:
		// While sleepers keep waking, one more runnable goroutine is no sign of a pre-emption. The callbacks just before this one
		// have blocked at once, so it is taken to have done the same.
		previous.blocked, previous.blockedAt = true, now
	}
	if finished && a.woke {
		p.sawCost(gap, p.queued >= 2*p.procs && t.at >= p.queuedAt)
	}
}

// sawCost updates the cost from gap, the time between a processor's last trace and the end of a callback that had blocked. With
// full set, workers have been awaiting a processor throughout, so none of the gap was idle.
func (p *policy) sawCost(gap time.Duration, full bool) {
	switch {
	case gap < p.cost/2 && p.proof > 0 && p.others == 0: // beside others, the long gaps may have been their time slices
		p.proof-- // callbacks that have been pre-empted end together, late and with little left to do
		return
	case !full && p.others == 0:
		gap = min(max(gap, p.cost*7/8), p.cost) // the processor may have been idle, so the gap is only a bound
	case gap >= p.cost/2 && gap > 10*instant:
		p.proof = min(p.proof+2, maxProof)
	}
	// At most a factor of two at a time, so that another goroutine's time slice counts for little.
	p.measured = p.measured || gap > p.cost
	p.cost = min(max(gap, p.cost/2), 2*p.cost+time.Microsecond, timeSlice)
}

// fade lowers the cost according to how long callbacks have been kept waiting.
func (p *policy) fade(waited time.Duration) {
	halfLife := costHalfLife
	switch {
	case p.queued > p.procs:
		halfLife *= 6 // not for ever, since some of those may be other goroutines
	case p.queued < 0 && !p.measured:
		halfLife = quickHalfLife
	}
	p.cost = time.Duration(float64(p.cost) * math.Exp2(-float64(waited)/float64(halfLife)))
}

// sawUse judges from the process's processor time whether the goroutines outside Go are computing. What Go's processors do not
// account for was used outside Go. Systems count it in ticks of up to 16 ms, so its shortfall from five eighths of the other
// cores is summed, within bounds that let the last few ticks decide. A shortfall over a long pause says nothing.
func (p *policy) sawUse(l load, used, now time.Duration) {
	elapsed, inGo, share := now-p.usedAt, l.running+l.runnable-1-l.searchers, 0.0
	if left := min(l.procs, l.cores) - inGo; left > 0 {
		share = (float64(used-p.used)/float64(elapsed) - float64(inGo)) / float64(left)
	}
	if shortfall := time.Duration((0.625 - share) * float64(min(elapsed, timeSlice))); shortfall < 0 || elapsed < 5*timeSlice {
		p.outsideIdle = min(max(p.outsideIdle+shortfall, -2*timeSlice), 2*timeSlice)
	}
	p.used, p.usedAt = used, now
}

// sawLoad updates the estimates from a look at Go's scheduler. If fewer goroutines want a processor than there are workers
// thought to be computing, it marks the excess as blocked.
func (p *policy) sawLoad(l load, now time.Duration) {
	p.outside = 0
	if l.outside >= l.procs && p.outsideIdle <= 0 {
		p.outside = l.outside
	}
	l.runnable += p.outside
	if l.procs != p.procs {
		p.procs = l.procs
		p.setActive(p.active)
		p.watchAll(now) // so that those who are now too many find out
	}
	p.runnable = l.runnable
	if p.suspects == 0 || l.runnable < p.runnableBefore {
		p.runnableBefore = l.runnable
	}
	ready, computing := l.running+l.runnable-1, p.computing()
	if ready <= computing+p.wrong()+l.searchers {
		p.aloneAt = now
	}
	p.others = max(min(p.others, ready-computing-1), ready-l.busy-l.searchers-1, 0)
	if p.queued < 2*p.procs {
		p.queuedAt = now
	}
	p.queued = ready - p.others - p.procs
	// Some must be blocked. Those that have not been seen to move on are the likeliest.
	for _, onlyWatched := range [...]bool{true, false} {
		for _, a := range p.active {
			if computing > ready && !a.blocked && (a.isWatched() || !onlyWatched) {
				a.watch(now)
				a.blocked, a.blockedAt = true, now
				computing--
			}
		}
	}
}

// computing returns how many of the active workers are not known to be blocked.
func (p *policy) computing() (n int) {
	for _, a := range p.active {
		if !a.blocked {
			n++
		}
	}
	return n
}

// suspect guesses that the worker which has been in one callback for longest, at this rank or above, is blocked, if that has
// lasted long enough. It reports whether it has marked one.
func (p *policy) suspect(rank int, now time.Duration) bool {
	var a *activity // the one that has been seen in one callback for longest
	for _, other := range p.active {
		if other.rank() <= rank && other.isWatched() && (a == nil || other.since < a.since) {
			a = other
		}
	}
	wait := patience * time.Duration(p.wrong())
	if now-p.aloneAt < patience {
		wait += patience
	} else {
		wait += min(2*timeSlice*time.Duration(p.runnable/p.procs+1), patience) // it may be awaiting a processor
		if now-p.wakingAt < 5*timeSlice && p.suspects < p.procs {
			wait = 0 // callbacks like it do block, and it has only been pre-empted on its way
		}
	}
	if a == nil || a.suspect || now-a.since < wait {
		return false
	}
	a.blocked, a.suspect = true, true
	p.suspects++
	return true
}

// wrong returns how many of the suspects seem to be computing after all.
func (p *policy) wrong() int { return min(p.suspects, p.runnable-p.runnableBefore) }

// startSlowly returns to the cautious guesses of a new pool: callbacks cost at least firstCost, and those outside Go compute.
func (p *policy) startSlowly() {
	if p.cost < firstCost {
		p.cost, p.measured = firstCost, false
	}
	p.outsideIdle = min(p.outsideIdle, -timeSlice*3/2)
}
