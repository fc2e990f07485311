// Package sched is the dispatcher: it accepts callbacks, decides which one starts next, and runs it.
//
//   - A [Pool] has a [Queue] for each priority, and permits, which bound how many of its callbacks run at once. A root
//     pool also has workers. A limited pool uses those of its root.
//   - A queue has plain functions, entries and places. An [Entry] is one callback that can be withdrawn. A [Place]
//     stands for a [Source], which is anything that has callbacks of its own.
//   - A [Worker] takes a permit, claims a callback and runs it in a [Frame]. A goroutine that would otherwise wait for
//     a callback can run it through [Worker.RunHere].
//   - The callback's [Owner] then hears that it has ended. Waiting for that is package await's job.
//
// A root pool and the limited pools below it share one lock, which this package calls "the lock". It guards the
// queues' lists, the limited pools' permits and the stages of closing. A root pool's rings of plain functions do not need it.
//
// Errors leave this package without the name of the public call, which the public packages add.
package sched
