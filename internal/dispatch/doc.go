// Package dispatch is the machinery behind every pool: it queues callbacks, finds
// workers for them, runs them, and tells waiters that they have ended.
//
// A callback flows one way. Each step's protocol is written down in its file:
//
//	submit.go   a pool accepts it, into the line for its priority (line.go)
//	crew.go     a worker is woken or started
//	take.go     the worker claims it, highest priority first
//	invoke.go   it runs, perhaps in a streak; the only place that recovers its panic
//	await.go    its waiters wake
//
// Besides bare functions a line holds a one-shot that can be cancelled (once.go),
// or the place of something with a backlog of its own: a counted object
// (object.go), a limited pool (limited.go) or a worker's spawned tasks (deque.go).
//
// All atomics are sequentially consistent. Most arguments here have one shape: each
// of two parties writes its own word and then reads the other's, so at least one of
// them sees the other.
//
// Errors leave this package without the name of the public call, which the public
// packages add.
package dispatch
