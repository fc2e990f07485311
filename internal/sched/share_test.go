package sched

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// An account is what the model knows of one share.
type account struct {
	real               *share
	weight             float64
	ready              bool
	virtual            float64
	estimate, lastSeen time.Duration
	waitingSince       int
}

// shareModel is the rule of shares with no heap, list or count of what is ready: it looks at every account each time.
type shareModel struct {
	line, batches *account
	accounts      []*account // those two, and then the backlogs that have a weight
	waiting       []*Backlog // the batches that are ready, oldest first
	virtual       float64
	events        int
	linePassed    int
	frontTurns    []time.Duration // when each turn of the oldest batch began
}

func (m *shareModel) set(a *account, ready bool, now time.Duration) {
	if ready && !a.ready {
		if a.virtual > m.virtual {
			a.virtual -= float64(now-a.lastSeen) / a.weight
			a.lastSeen = now
		}
		m.events++
		a.virtual, a.waitingSince = max(a.virtual, m.virtual), m.events
	}
	a.ready = ready
}

func (m *shareModel) setBatch(b *Backlog, ready bool, now time.Duration) {
	switch at := slices.Index(m.waiting, b); {
	case ready && at < 0:
		m.waiting = append(m.waiting, b)
	case !ready && at >= 0:
		m.waiting = slices.Delete(m.waiting, at, at+1)
		if at == 0 {
			m.frontTurns = nil
		}
	}
	m.set(m.batches, len(m.waiting) > 0, now)
}

// readyBesides counts the accounts that are ready, apart from one.
func (m *shareModel) readyBesides(except *account) (n int) {
	for _, a := range m.accounts {
		if a.ready && a != except {
			n++
		}
	}
	return n
}

// choices counts what could be served.
func (m *shareModel) choices() int { return m.readyBesides(m.batches) + len(m.waiting) }

func (m *shareModel) next() (*account, *Backlog) {
	var least *account
	for _, a := range m.accounts {
		if a.ready && (least == nil || a.virtual < least.virtual || a.virtual == least.virtual && a.waitingSince < least.waitingSince) {
			least = a
		}
	}
	m.virtual = max(m.virtual, least.virtual)
	switch {
	case m.line.ready && m.linePassed >= 63:
		return m.line, nil
	case least == m.batches:
		return least, m.waiting[0]
	}
	return least, least.real.backlog
}

func (m *shareModel) begin(a *account, now time.Duration) time.Duration {
	if m.line.ready && a != m.line {
		m.linePassed++
	} else {
		m.linePassed = 0
	}
	if a == m.batches {
		m.frontTurns = append(m.frontTurns, now)
		if len(m.frontTurns) == 64 || now-m.frontTurns[0] >= 50*time.Millisecond {
			m.waiting, m.frontTurns = append(m.waiting[1:], m.waiting[0]), nil
		}
	}
	m.events++
	a.waitingSince, a.lastSeen = m.events, now
	a.virtual += float64(a.estimate) / a.weight
	return a.estimate
}

func (m *shareModel) end(a *account, estimate, cost, now time.Duration) {
	cost = max(cost, time.Microsecond)
	a.virtual += float64(cost-estimate) / a.weight
	a.estimate, a.lastSeen = (a.estimate+cost)/2, now
}

// A shareTrial tells the rule and the model the same things, and fails its test when their answers differ.
type shareTrial struct {
	t       *testing.T
	seed    uint64
	random  *rand.Rand
	now     time.Duration
	rule    *shares
	model   shareModel
	batches []*Backlog
	running []runningTurn
}

type runningTurn struct {
	payer    *account
	estimate time.Duration
}

// newShareTrial makes a trial with the line, three batches and up to so many other backlogs, none of which is ready.
func newShareTrial(t *testing.T, seed uint64, most int) *shareTrial {
	r := &shareTrial{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), rule: newShares()}
	backlog := func(weight int) *Backlog {
		b := new(Backlog)
		b.Init(new(Place), weight)
		return b
	}
	open := func(x *share) *account {
		a := &account{real: x, weight: float64(x.weight), estimate: time.Millisecond}
		r.model.accounts = append(r.model.accounts, a)
		return a
	}
	r.model.line, r.model.batches = open(&r.rule.line), open(&r.rule.batches)
	for range 1 + r.random.IntN(most) {
		open(&backlog(oneOf(r.random, 1, 1, 2, 3, 10, 1000)).share)
	}
	r.batches = []*Backlog{backlog(0), backlog(0), backlog(0)}
	return r
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (r *shareTrial) clock() time.Duration { return r.now }

// set says whether an account is ready. For the batches' account it says so of one of them.
func (r *shareTrial) set(a *account, ready bool) {
	switch a {
	case r.model.line:
		r.rule.set(a.real, ready, r.clock)
		r.model.set(a, ready, r.now)
	case r.model.batches:
		b := oneOf(r.random, r.batches...)
		r.rule.setBacklog(&b.share, ready, r.clock)
		r.model.setBatch(b, ready, r.now)
	default:
		r.rule.setBacklog(a.real, ready, r.clock)
		r.model.set(a, ready, r.now)
	}
}

// begin starts a turn as a queue does, and returns who pays for it. Something must be ready.
func (r *shareTrial) begin() *account {
	contested := r.rule.contested()
	if want := r.model.choices() > 1; contested != want {
		r.t.Fatalf("seed %d: contested is %t, want %t", r.seed, contested, want)
	}
	payer, backlog := r.rule.next()
	a, wantBacklog := r.model.next()
	if payer != a.real || backlog != wantBacklog {
		r.t.Fatalf("seed %d: the rule serves %p at the cost of %+v, want %p at the cost of %+v", r.seed, backlog, payer, wantBacklog, a.real)
	}
	if contested {
		estimate := r.rule.begin(payer, r.now)
		if want := r.model.begin(a, r.now); estimate != want {
			r.t.Fatalf("seed %d: the estimate is %v, want %v", r.seed, estimate, want)
		}
		r.running = append(r.running, runningTurn{a, estimate})
	}
	return a
}

// end settles any one of the turns that are running, and returns who paid for it and how much.
func (r *shareTrial) end(costOf func(*account) time.Duration) (*account, time.Duration) {
	i := r.random.IntN(len(r.running))
	a, estimate := r.running[i].payer, r.running[i].estimate
	r.running = slices.Delete(r.running, i, i+1)
	if got, want := r.rule.othersThan(a.real), r.model.readyBesides(a) > 0; got != want {
		r.t.Fatalf("seed %d: othersThan is %t, want %t", r.seed, got, want)
	}
	cost := costOf(a)
	r.rule.end(a.real, estimate, cost, r.now)
	r.model.end(a, estimate, cost, r.now)
	return a, cost
}

func TestSharesChooseAsALinearScanDoes(t *testing.T) {
	for seed := range uint64(60) {
		r := newShareTrial(t, seed, []int{1, 4, 12, 150}[seed%4])
		workers := 1 + r.random.IntN(4)
		changeEvery := oneOf(r.random, 2, 10, 200)
		tick := oneOf(r.random, 0, 20*time.Microsecond, 5*time.Millisecond)
		cost := func(*account) time.Duration {
			return oneOf(r.random, 0, time.Microsecond, time.Millisecond, time.Millisecond, 30*time.Millisecond)
		}
		// The odds that a change makes a share ready fall to nothing, so that the heap both grows and shrinks.
		for _, odds := range []float64{0.9, 0.5, 0.1, 0} {
			for _, a := range r.model.accounts {
				r.set(a, r.random.Float64() < odds)
			}
			for range 600 {
				r.now += tick * time.Duration(r.random.IntN(3))
				switch {
				case r.random.IntN(changeEvery) == 0:
					r.set(oneOf(r.random, r.model.accounts...), r.random.Float64() < odds)
				case len(r.running) < workers && r.model.choices() > 0:
					r.begin()
				case len(r.running) > 0:
					r.end(cost)
				}
			}
		}
	}
}

// Between two shares that stay ready, the time used over the weight differs by no more than the turns that can be running. The
// line alone may get further ahead, by the turn in 64 that it always has.
func TestSharesHoldToWithinTheTurnsThatAreRunning(t *testing.T) {
	for seed := range uint64(40) {
		r := newShareTrial(t, seed, 6)
		workers := 1 + r.random.IntN(4)
		used, longest := map[*account]time.Duration{}, map[*account]time.Duration{}
		for _, a := range r.model.accounts {
			r.set(a, true)
			longest[a] = oneOf(r.random, time.Millisecond, 10*time.Millisecond, time.Second)
		}
		cost := func(a *account) time.Duration {
			return max(time.Duration(r.random.Int64N(int64(longest[a]))), leastCost)
		}
		slack := func(a *account) float64 { return float64(workers) * float64(longest[a]) / a.weight }
		linePassed := 0
		for range 1000 {
			for len(r.running) < workers {
				if r.begin() == r.model.line {
					linePassed = 0
				} else if linePassed++; linePassed == 64 {
					t.Fatalf("seed %d: the line had none of 64 turns in a row", seed)
				}
			}
			a, paid := r.end(cost)
			r.now += paid
			used[a] += paid
			for _, b := range r.model.accounts {
				lead := float64(used[a])/a.weight - float64(used[b])/b.weight
				if a != r.model.line && lead > slack(a)+slack(b) {
					t.Fatalf("seed %d: a share of weight %v has had %v, and one of weight %v only %v", seed, a.weight, used[a], b.weight, used[b])
				}
			}
		}
	}
}

func TestSharesReadNoClockWhileThereIsNoChoice(t *testing.T) {
	r := newShareTrial(t, 0, 1)
	clock := func() time.Duration {
		t.Error("the clock was read")
		return 0
	}
	for _, b := range []*Backlog{r.model.accounts[2].real.backlog, r.batches[0]} {
		for range 3 {
			r.rule.setBacklog(&b.share, true, clock)
			if _, next := r.rule.next(); next != b || r.rule.contested() {
				t.Error("the only backlog that is ready is not next, or is contested")
			}
			r.rule.setBacklog(&b.share, false, clock)
		}
	}
}
