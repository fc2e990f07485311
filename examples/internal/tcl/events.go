//go:build tcl

package tcl

/*
#include <tcl.h>

static int ignore(Tcl_Event *event, int flags) { return 1; }

// An alert alone is not enough: Tcl_DoOneEvent sleeps again unless it finds an event.
static void wake(Tcl_ThreadId thread) {
	Tcl_Event *event = (Tcl_Event *)Tcl_Alloc(sizeof *event);
	event->proc = ignore;
	Tcl_ThreadQueueEvent(thread, event, TCL_QUEUE_TAIL);
	Tcl_ThreadAlert(thread);
}
*/
import "C"

// Thread identifies a thread's event queue.
type Thread struct{ id C.Tcl_ThreadId }

// CurrentThread returns the calling thread.
func CurrentThread() Thread { return Thread{C.Tcl_GetCurrentThread()} }

// Wake sends t an empty event. It may be called from any thread.
func (t Thread) Wake() { C.wake(t.id) }

// AwaitEvent sleeps until the calling thread has an event, and handles it.
func AwaitEvent() { C.Tcl_DoOneEvent(C.TCL_ALL_EVENTS) }

// PollEvent handles one of the calling thread's events, if one is ready.
func PollEvent() (handled bool) {
	// An alert left over from Wake ends one poll before it has looked at sockets.
	for range 2 {
		if C.Tcl_DoOneEvent(C.TCL_ALL_EVENTS|C.TCL_DONT_WAIT) != 0 {
			return true
		}
	}
	return false
}
