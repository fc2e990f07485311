//go:build explore

package fifo_test

import (
	"slices"
	"testing"

	"github.com/threadpool/threadpool/internal/explore"
	"github.com/threadpool/threadpool/internal/fifo"
)

// queue records what goes in and what comes out.
type queue struct {
	fifo.Queue[int]
	pushed, taken map[uint64]int // by ticket
}

// newQueue returns one that holds so many entries. Its first ring has two slots, and the next four.
func newQueue(entries int) *queue {
	q := &queue{pushed: map[uint64]int{}, taken: map[uint64]int{}}
	q.Init(2)
	for i := range entries {
		q.push(100 + i)()
	}
	return q
}

func (q *queue) push(values ...int) func() {
	return func() {
		for _, v := range values {
			if ticket, ok := q.Push(v); ok {
				q.pushed[ticket] = v
			}
		}
	}
}

func (q *queue) take(attempts int) func() {
	return func() {
		for range attempts {
			front, ok := q.Glance()
			if !ok {
				front, ok = q.Peek()
			}
			if !ok {
				continue
			}
			if v, ok := q.Take(front); ok {
				q.taken[front.Ticket] = v
			}
		}
	}
}

// finish empties the queue, and checks that each value came out once, under the ticket that it went in with.
func (q *queue) finish(r *explore.Run) {
	q.take(len(q.pushed) - len(q.taken))()
	var in, out []int
	for ticket := fifo.FirstTicket(); ticket < q.Tail(); ticket++ {
		in, out = append(in, q.pushed[ticket]), append(out, q.taken[ticket])
	}
	r.Check(q.Empty() && slices.Equal(in, out) && len(in) == len(q.pushed) && !slices.Contains(in, 0), "pushed %v, and took %v", in, out)
}

func TestExploreProducersAndAConsumerLoseNothingAsRingsFill(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		q := newQueue(1)
		r.Together(q.push(1, 2), q.push(3, 4), q.take(3))
		q.finish(r)
	})
}

func TestExploreConsumersTakeNothingTwiceAsSlotsAreReused(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		q := newQueue(2)
		r.Together(q.take(2), q.take(2), q.push(1, 2))
		q.finish(r)
	})
}

func TestExploreTrimmingLosesNoPush(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		q := newQueue(3)
		q.take(3)()
		r.Together(q.push(1), q.push(2), q.Trim)
		q.finish(r)
	})
}

func TestExploreNothingIsPushedAfterClose(t *testing.T) {
	explore.Exhaustive(t, 3, func(r *explore.Run) {
		q, tail := newQueue(2), uint64(0)
		r.Together(q.push(1), q.push(2), func() { q.Close(); tail = q.Tail() })
		r.Check(q.Tail() == tail, "the tail moved after Close")
		q.finish(r)
	})
}
