package conformance_test

type implementation string

const (
	library     implementation = "the library"
	wine        implementation = "Wine"
	realWindows implementation = "Windows"
)

// crash ends the transcript of a scenario whose process died.
const crash = "crash"

// Reasons that several entries share.
const (
	closeEndsObjects = "Close ends a pool's objects, so that nothing runs after it. To keep them, drop the pool without closing it."
	noPendingReport  = "Close succeeds whether or not a callback is running. WaitForCallbacks is how to find out."
	reportsDeadlock  = "A wait that could never end gives ErrDeadlock."
	wineClosedPool   = "A pool lives on until its last object is freed, but Wine fails an assertion when one of them queues a callback."
	wineLacksEx      = "Wine does not export the Ex functions that came with Windows 8."
	wineLateMaximum  = "Wine consults the maximum only when a submission might start a thread."
	wineZeroTimeout  = "With a timeout of zero, Wine never looks at the handle."
)

// differences lists every scenario in which an implementation does not leave the
// scenario's transcript: where the library departs from Win32 on purpose, and
// where Wine 8.0 is a bad reference. docs/porting.md sums up both.
var differences = []struct {
	who      implementation
	scenario string
	gives    string
	reason   string
}{
	{
		library, "a maximum of 0 is taken as 1", invalid + ", 2 at once",
		"A number out of range is an error, and changes nothing.",
	},
	{
		library, "closing a pool neither waits nor cancels", "blocked, released, ran",
		"Close drains the pool, so that no goroutine outlives it.",
	},
	{library, "a work object outlives the closing of its pool", "pool closed, " + closed, closeEndsObjects},
	{library, "a timer outlives the closing of its pool", "pool closed", closeEndsObjects},
	{
		library, "what is submitted during a cancelling wait still runs", "released, returned",
		"A cancelling wait discards until it returns, so it ends even if the Work resubmits itself.",
	},
	{library, "a callback that waits for itself deadlocks", "waiting, " + deadlock + ", returned", reportsDeadlock},
	{library, "a registered wait that awaits its own removal deadlocks", "removing, " + deadlock + ", returned", reportsDeadlock},
	{
		library, "a long-running environment grants it unchecked", "may not",
		"An environment has no long-running flag, so a callback that computes for long calls MayRunLong, whose first call always looks at the pool.",
	},
	{
		library, "a second deferred action of one kind is ignored", "raised, raised",
		"OnReturn keeps every function that it is given, as defer does.",
	},
	{
		library, "a deferred semaphore comes before an event, and failing skips it", invalid + ", raised",
		"OnReturn runs its functions last first, and each deals with its own error.",
	},
	{
		library, "a member that resubmits itself meanwhile runs again", "released, ran, " + closed + ", returned",
		"Members are closed before they are awaited, so CloseMembers always ends. Call Wait first to let such work finish.",
	},
	{
		library, "a timer that sets itself meanwhile stays disarmed", "released, " + closed,
		"A re-arm that loses to a close is told so, where Win32 has no result to tell it with.",
	},
	{
		library, "ticks pile up while the workers are busy", "1 tick",
		"A periodic timer keeps at most one tick queued, as time.Ticker does, so a stall is not followed by a flood.",
	},
	{
		library, "an operation that would fail at once is refused", "read: " + endOfStream,
		"Starting an operation never touches the handle, so the handle's errors all arrive in the completion.",
	},
	{
		library, "a cancelled operation stays in flight, and takes data", "second: a",
		"A cancelling wait aborts the operations, so that their buffers are free when it returns.",
	},
	{
		library, "an operation outlives the closing of its IO object", "read: " + aborted,
		"Close aborts the operations, which might otherwise never end.",
	},
	{
		library, "a handle can be bound only once", "tried",
		"There is no completion port to bind to, and no registry of handles. Keeping to one IO a handle is up to the caller.",
	},
	{library, "removing a registered wait at once reports its running callback", "released", noPendingReport},
	{library, "removing a registered wait can raise an event after its callback", "not raised, released", noPendingReport},
	{library, "removing a queue timer at once reports its running callback", "released", noPendingReport},
	{library, "removing a queue timer can raise an event after its callback", "not raised, released", noPendingReport},
	{
		library, "changing a queue timer that has expired does nothing", "expired, expired",
		"There is one kind of timer, and Set always arms it, as SetThreadpoolTimer does.",
	},

	{wine, "a work object outlives the closing of its pool", "pool closed, " + crash, wineClosedPool},
	{wine, "a timer outlives the closing of its pool", "pool closed, " + crash, wineClosedPool},
	{wine, "a lowered maximum applies to the next callback", "2 at once", wineLateMaximum},
	{wine, "a raised maximum applies to what is queued", "raised", wineLateMaximum},
	{
		wine, "a burst of submissions grows the pool to its maximum", "some queued",
		"Wine adds threads for queued objects, not for queued callbacks, and does not look again later.",
	},
	{
		wine, "a waiter wakes when another thread cancels the queue", "still blocked",
		"Wine wakes waiters only when a callback ends.",
	},
	{
		wine, "a timer that sets itself meanwhile stays disarmed", "released, " + crash,
		"Wine fails an assertion when a timer is set during the closing of its group's members.",
	},
	{wine, "setting a timer tells whether it was armed", "no SetThreadpoolTimerEx", wineLacksEx},
	{wine, "unsetting a timer that has expired prevents nothing", "expired, no SetThreadpoolTimerEx", wineLacksEx},
	{wine, "setting a wait tells whether it was armed", "no SetThreadpoolWaitEx", wineLacksEx},
	{wine, "disarming a wait that has fired prevents nothing", "signaled, no SetThreadpoolWaitEx", wineLacksEx},
	{wine, "a signal wins over a timeout of zero", "timed out, raised", wineZeroTimeout},
	{wine, "a registered timeout of zero checks the handle", "timed out, timed out", wineZeroTimeout},
	{
		wine, "a registered wait restarts its timeout", "timed out once",
		"Microsoft documents that the timeout starts again. In Wine a lone registered wait times out once.",
	},
	{
		wine, "a wait's results arrive in the order they came about", "signaled, timed out",
		"Wine delivers a wait's queued signals before its queued timeouts.",
	},
	{
		wine, "waiting on a mutex raises an exception", "signaled",
		"Wine accepts the mutex, which Microsoft documents as an error.",
	},
	{
		wine, "queued completions arrive oldest first", "third: c, second: b, first: a",
		"Wine delivers an object's backlog newest first.",
	},
}
