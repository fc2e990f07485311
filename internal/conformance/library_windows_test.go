package conformance_test

import (
	"slices"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/work/waitable"
)

// handleDriver drives this library on the events, semaphores and pipes that the system's pool is given.
type handleDriver struct {
	*libraryDriver
	system kernel32
}

func onHandle(s signal) signal {
	return libSignal{waitable.Handle(windows.Handle(handleOf(s))), s.raise, s.tryTake}
}

func (d handleDriver) newEvent(r reset) signal       { return onHandle(d.system.newEvent(r)) }
func (d handleDriver) newSemaphore(limit int) signal { return onHandle(d.system.newSemaphore(limit)) }
func (d handleDriver) newPipe(a access) pipe         { return d.system.newPipe(a) }

func (d handleDriver) newIO(env environment, p pipe, cb callback) ioObject {
	return d.bind(env, p.(k32Pipe).near, cb)
}

func TestLibraryOnHandles(t *testing.T) {
	for _, sc := range slices.Concat(waitScenarios, ioScenarios) {
		t.Run(sc.name, func(t *testing.T) {
			t.Parallel()
			notes := new(transcript)
			judge(t, library, sc, play(sc, handleDriver{newLibraryDriver(t, notes), kernel32{notes}}, notes))
		})
	}
}
