// Package runq keeps the callbacks that have been accepted and have not started, and decides which
// is next. It never runs one, and knows no worker: J is whatever its user calls a job.
//
// A [Pool] has a [Queue] for each priority. A queue holds three kinds of thing, in one order:
//
//   - A plain function, which nobody can cancel by itself, is in a lock-free ring.
//   - An [Entry], a callback that can be withdrawn, is in a linked list.
//   - A [Place] is in that list too, and stands for a [Source] with a backlog of its own: an object,
//     a worker's [Deque], a limited pool's queue.
//
// A root pool and the limited pools below it share one lock, which guards all the lists, the
// limited pools' permits and the stages of closing. Cancelling unlinks, so what is in a list is
// always alive, and a pool is idle when its queues are empty and its permits free. No counter
// decides that: the counters here serve only Stats.
package runq
