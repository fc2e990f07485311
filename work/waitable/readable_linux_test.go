package waitable_test

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

func TestAWaitDropsNoRecordLock(t *testing.T) {
	r, w := fifo(t)
	testkit.OK(t, unix.FcntlFlock(w.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	p := newProbe(t)
	p.set(waitable.Readable(r), time.Millisecond)
	p.want("with nothing to read", work.TimedOut)

	// This kind of query reports the process's own locks too.
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	testkit.OK(t, unix.FcntlFlock(w.Fd(), unix.F_OFD_GETLK, &lock))
	if lock.Type == unix.F_UNLCK {
		t.Error("the lock has gone")
	}
}

func TestClosingAWatchedBlockingPipeClosesIt(t *testing.T) {
	r, w, err := os.Pipe()
	testkit.OK(t, err)
	r.Fd()
	newProbe(t).set(waitable.Readable(r), work.Infinite)
	testkit.OK(t, r.Close())
	// It must not write to find out, since that would end the wait.
	testkit.Eventually(t, "the pipe has no reader", func() bool {
		set := []unix.PollFd{{Fd: int32(w.Fd())}}
		_, err := unix.Poll(set, 0)
		return err == nil && set[0].Revents&unix.POLLERR != 0
	})
	testkit.OK(t, w.Close())
}

func TestATerminalIsReadableOnceALineIsTyped(t *testing.T) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no pseudo-terminals here: %v", err)
	}
	testkit.OK(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	testkit.OK(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	testkit.OK(t, err)

	p := newProbe(t)
	_, err = keyboard.WriteString("half a line")
	testkit.OK(t, err)
	p.set(waitable.Readable(terminal), time.Millisecond)
	p.want("before the end of the line", work.TimedOut)
	p.set(waitable.Readable(terminal), time.Minute)
	_, err = keyboard.WriteString("\n")
	testkit.OK(t, err)
	p.want("after it", work.Signaled)
	testkit.OK(t, errors.Join(terminal.Close(), keyboard.Close()))
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	testkit.OK(t, err)
	return len(entries)
}

// Linux lets only 500 nested epolls watch one file, so the rest of these waits sample it.
func TestAnyNumberOfWaitsWatchOneDescriptorAndLeaveNoneOpen(t *testing.T) {
	const n = 600
	r, write := pipe(t)
	before := openDescriptors(t)
	env, results := environ.CallbackEnviron{Pool: testkit.Pool(t)}, make(chan work.WaitResult, n)
	waits := make([]probe, n)
	for i := range waits {
		w, err := work.NewWait(func(_ *work.Instance, _ *work.Wait, r work.WaitResult) { results <- r }, env)
		testkit.OK(t, err)
		waits[i] = probe{w, t, results}
		waits[i].set(waitable.Readable(r), time.Minute)
	}
	if !waits[0].Stop() || !waits[n-1].Stop() {
		t.Fatal("a wait fired with nothing to read")
	}
	write()
	for _, p := range waits[1 : n-1] {
		p.want("with something to read", work.Signaled)
	}
	if left := openDescriptors(t) - before; left > 0 {
		t.Errorf("%d descriptors are left open", left)
	}
}
