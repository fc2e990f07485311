package sched

import (
	"container/heap"
	"slices"
	"time"

	"github.com/threadpool/threadpool/internal/list"
)

// shares is the rule by which one queue's workers are divided among its line, each backlog, and the batches together. It
// only keeps accounts: its callers supply the time and take the lock.
//
// Each share has a virtual time: the workers' time that it has used, over its weight. The ready share with the least goes
// next, as in start-time fair queueing. A turn's length is not known until it ends, so the share is charged an estimate as
// it begins and the difference afterwards. A share that was not ready starts again from the virtual time of the last turn,
// and so has earned no credit.
//
// Nothing is charged while there is no choice to make.
type shares struct {
	ready         shareHeap
	virtual       float64 // the time of the share that went last, as it was chosen
	events        uint64
	line, batches share
	fullUntil     time.Duration // until when the pool counts as full, or 0; see endTurn
	linePassed    int           // turns in a row that have gone to others while the line was ready

	waiting     list.List[*share] // the batches that are ready, oldest first
	frontTurns  int
	frontSince  time.Duration
	readyShares int // backlogs that are ready, counting each batch
}

// share is the account of the line, of one backlog, or of the batches together.
type share struct {
	backlog  *Backlog // nil for the line, and for the batches together
	virtual  float64
	estimate time.Duration // of a turn
	lastSeen time.Duration // when it was last charged
	order    uint64        // decides between equal times: the one that has waited longest goes first
	index    int32         // in the heap, plus 1; 0 while it is not there
	weight   int16         // 0 for a batch, which has no time of its own
	node     list.Node[*share]
}

const (
	turnTime  = time.Millisecond // how long quick callbacks may follow one another in a turn
	turnSteps = 64               // how many may do so
	leastCost = time.Microsecond // the least charge for a turn, so that shares advance even if the clock does not
	lineEvery = 64               // a line that is ready gets at least one turn in so many
	frontTime = 50 * time.Millisecond
	frontFor  = 64 // after so many turns, or frontTime, the oldest batch goes to the back
)

func newShares() *shares { return &shares{line: share{weight: 1}, batches: share{weight: 1}} }

// setBacklog records whether a backlog's share is ready. It reads the clock only for one that has had more than its part.
func (s *shares) setBacklog(x *share, ready bool, now func() time.Duration) {
	if ready == (x.index != 0 || s.waiting.Has(&x.node)) {
		return
	}
	if x.weight != 0 {
		s.set(x, ready, now)
	} else {
		s.setBatch(x, ready)
		s.set(&s.batches, s.waiting.Front() != nil, now)
	}
	if ready {
		s.readyShares++
	} else {
		s.readyShares--
	}
}

func (s *shares) setBatch(x *share, ready bool) {
	if s.waiting.Front() == &x.node {
		s.frontTurns = 0
	}
	x.node.Value = x
	if ready {
		s.waiting.PushBack(&x.node)
	} else {
		s.waiting.Remove(&x.node)
	}
}

// set puts a share with a virtual time into the heap or takes it out. While it is out the others may be charged nothing, so its
// debt, which is its lead in virtual time, shrinks with the time that passes.
func (s *shares) set(x *share, ready bool, now func() time.Duration) {
	switch {
	case ready == (x.index != 0):
	case ready:
		if x.virtual > s.virtual {
			at := now()
			x.virtual -= float64(at-x.lastSeen) / float64(x.weight)
			x.lastSeen = at
		}
		s.events++
		x.virtual, x.order = max(x.virtual, s.virtual), s.events
		heap.Push(&s.ready, x)
	default:
		heap.Remove(&s.ready, int(x.index-1))
	}
}

// contested reports whether there is a choice to make: at least two of the line and the backlogs are ready.
func (s *shares) contested() bool {
	return s.readyShares > 1 || s.readyShares == 1 && s.line.index != 0
}

// next returns the share that is to pay for the next turn, and the backlog to serve or nil for the line. Some share must be
// ready.
func (s *shares) next() (*share, *Backlog) {
	x := s.ready[0]
	s.virtual = max(s.virtual, x.virtual)
	if s.line.index != 0 && s.linePassed >= lineEvery-1 {
		x = &s.line
	}
	if x == &s.batches {
		return x, s.waiting.Front().Value.backlog
	}
	return x, x.backlog
}

// begin charges x for a contested turn, and returns the estimate that end needs.
func (s *shares) begin(x *share, now time.Duration) time.Duration {
	s.linePassed++
	if x == &s.line || s.line.index == 0 {
		s.linePassed = 0
	}
	if x == &s.batches {
		s.ageFront(now)
	}
	if x.estimate == 0 {
		x.estimate = turnTime
	}
	s.events++
	x.order = s.events
	s.charge(x, x.estimate, now)
	return x.estimate
}

// ageFront counts a turn of the oldest batch, and sends it to the back once it has been first for long enough.
func (s *shares) ageFront(now time.Duration) {
	if s.frontTurns == 0 {
		s.frontSince = now
	}
	s.frontTurns++
	if s.frontTurns >= frontFor || now-s.frontSince >= frontTime {
		front := s.waiting.Front().Value
		s.setBatch(front, false)
		s.setBatch(front, true)
	}
}

// end corrects the estimate that begin charged x to what the turn has cost.
func (s *shares) end(x *share, estimate, cost, now time.Duration) {
	cost = max(cost, leastCost)
	x.estimate = (x.estimate + cost) / 2
	s.charge(x, cost-estimate, now)
}

func (s *shares) charge(x *share, cost, now time.Duration) {
	x.virtual += float64(cost) / float64(x.weight)
	x.lastSeen = now
	if x.index != 0 {
		heap.Fix(&s.ready, int(x.index-1))
	}
}

// othersThan reports whether a share other than x is ready.
func (s *shares) othersThan(x *share) bool {
	return len(s.ready) > 1 || len(s.ready) == 1 && x.index == 0
}

type shareHeap []*share

func (h shareHeap) Len() int { return len(h) }

func (h shareHeap) Less(i, j int) bool {
	return h[i].virtual < h[j].virtual || h[i].virtual == h[j].virtual && h[i].order < h[j].order
}

func (h shareHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = int32(i+1), int32(j+1)
}

func (h *shareHeap) Push(x any) {
	*h = append(*h, x.(*share))
	x.(*share).index = int32(len(*h))
}

func (h *shareHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last].index = 0
	*h = slices.Delete(*h, last, last+1)
	if cap(*h) > 64 && last < cap(*h)/4 {
		*h = slices.Clone(*h)
	}
	return nil
}
