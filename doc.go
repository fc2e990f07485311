// Package threadpool is the Windows thread pool API in portable Go. It has no code of its
// own; start from what you need:
//
//   - parallel loops, groups, ordered maps, futures and fork-join: [github.com/threadpool/threadpool/work/task]
//   - a worker pool with bounds, priorities and fair shares: [github.com/threadpool/threadpool/pool]
//   - one OS thread for a thread-bound library: [github.com/threadpool/threadpool/serialpool]
//   - reusable work, queues of values and of keys, timers, waits and I/O: [github.com/threadpool/threadpool/work]
//   - a limit that holds up under overload: [github.com/threadpool/threadpool/work/throttle]
//
// Groups, loops, queues and timers name their pool with an environment, environ.CallbackEnviron{Pool: p}, from
// [github.com/threadpool/threadpool/environ]. Its zero value is the process's default pool.
package threadpool
