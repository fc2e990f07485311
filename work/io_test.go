package work_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// port is an IO whose completions can be received.
type port struct {
	*work.IO
	done chan work.Completion
}

func newPort(handle any, env settings) port {
	done := make(chan work.Completion, 256)
	return port{testkit.Must(work.NewIO(handle, func(_ *work.Instance, _ *work.IO, c work.Completion) { done <- c }, env)), done}
}

// read starts a read of up to n bytes.
func (p port) read(t *testing.T, n int, tag any) {
	t.Helper()
	testkit.OK(t, p.Read(make([]byte, n), tag))
}

// want checks the next completion, and the bytes that it says were transferred.
func (p port) want(t *testing.T, tag any, data string, err error) {
	t.Helper()
	c := <-p.done
	if c.Tag != tag || string(c.Buf[:c.N]) != data || !errors.Is(c.Err, err) {
		t.Errorf("completion = %v, %q, %v; want %v, %q, %v", c.Tag, c.Buf[:c.N], c.Err, tag, data, err)
	}
}

func closeLater(t *testing.T, closers ...io.Closer) {
	t.Cleanup(func() {
		for _, c := range closers {
			if err := c.Close(); !errors.Is(err, net.ErrClosed) && !errors.Is(err, os.ErrClosed) {
				testkit.Is(t, err, nil)
			}
		}
	})
}

// memoryPort returns a port on an unbuffered connection that has deadlines, and
// the other end.
func memoryPort(t *testing.T, env settings) (port, net.Conn) {
	near, far := net.Pipe()
	closeLater(t, near, far)
	return newPort(near, env), far
}

func send(t *testing.T, w io.Writer, data string) {
	t.Helper()
	testkit.OK(t, errOf(io.WriteString(w, data)))
}

func receive(t *testing.T, r io.Reader, want string) {
	t.Helper()
	buf := make([]byte, len(want))
	testkit.OK(t, errOf(io.ReadFull(r, buf)))
	equal(t, "received", string(buf), want)
}

func TestWhatAHandleCannotDoIsInvalidAtTheCall(t *testing.T) {
	env, buf := onPool(t, 1), make([]byte, 1)
	ignore := func(*work.Instance, *work.IO, work.Completion) {}
	wantInvalid(t, errOf(work.NewIO(nil, ignore, env)), "NewIO")
	wantInvalid(t, errOf(work.NewIO(42, ignore, env)), "NewIO", "int")
	reader, writer := newPort(strings.NewReader("x"), env), newPort(io.Discard, env)
	wantInvalid(t, reader.Write(buf, nil), "Write")
	wantInvalid(t, reader.WriteAt(buf, 0, nil), "WriteAt")
	wantInvalid(t, reader.ReadAt(buf, -3, nil), "ReadAt", "-3")
	wantInvalid(t, writer.Read(buf, nil), "Read")
	wantInvalid(t, writer.ReadAt(buf, 0, nil), "ReadAt")
	testkit.OK(t, reader.WaitForCallbacks(t.Context(), false))
	testkit.OK(t, writer.WaitForCallbacks(t.Context(), false))
	wantCounts(t, env.Pool, 0, 0)
}

func TestReadsRunInOrderAsDoWritesAndNeitherHoldsUpTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := onPool(t, 1)
		p, far := memoryPort(t, env)
		for i := range 3 {
			p.read(t, 2, i)
			testkit.OK(t, p.Write([]byte(strconv.Itoa(i)), -i))
		}
		synctest.Wait()
		equal(t, "workers held by operations", env.Pool.Stats().Running, 0)
		receive(t, far, "012")
		for i := range 3 {
			p.want(t, -i, strconv.Itoa(i), nil)
		}
		send(t, far, "abc")
		testkit.OK(t, far.Close())
		p.want(t, 0, "ab", nil)
		p.want(t, 1, "c", nil)
		p.want(t, 2, "", io.EOF)
	})
}

func TestCompletionCarriesTheCallersBufferAndBytesBesideAnError(t *testing.T) {
	p := newPort(iotest.DataErrReader(strings.NewReader("end")), onPool(t, 1))
	buf := make([]byte, 8)
	testkit.OK(t, p.Read(buf, nil))
	c := <-p.done
	if &c.Buf[0] != &buf[0] || len(c.Buf) != len(buf) || c.N != 3 || !errors.Is(c.Err, io.EOF) {
		t.Errorf("completion = %+v, want 3 bytes of the same buffer, and EOF", c)
	}
}

func TestWaitCoversOperationsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, far := memoryPort(t, onPool(t, 1))
		p.read(t, 8, nil)
		waited := begin(func() error { return p.WaitForCallbacks(t.Context(), false) })
		equal(t, "waits that ended early", len(waited), 0)
		send(t, far, "late")
		testkit.OK(t, <-waited)
		equal(t, "completions", len(p.done), 1)
	})
}

func TestAbortedWriteReportsWhatItTransferred(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, far := memoryPort(t, onPool(t, 1))
		testkit.OK(t, p.Write([]byte("abcdef"), 1))
		receive(t, far, "abc")
		testkit.OK(t, p.Abort())
		p.want(t, 1, "abc", pool.ErrCanceled)
	})
}

func TestAbortSparesWhatIsStartedAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, far := memoryPort(t, onPool(t, 1))
		testkit.OK(t, p.Abort()) // with nothing in flight
		p.read(t, 8, 1)
		p.read(t, 8, 2)
		synctest.Wait()
		equal(t, "completions", len(p.done), 0)
		testkit.OK(t, p.Abort())
		p.read(t, 8, 3)
		send(t, far, "next")
		p.want(t, 1, "", pool.ErrCanceled)
		p.want(t, 2, "", pool.ErrCanceled)
		p.want(t, 3, "next", nil)
	})
}

func TestEveryCloseAbortsReadsAndStillDeliversTheCompletions(t *testing.T) {
	for name, closeIt := range closers {
		inBubble(t, name, func(t *testing.T) {
			env := grouped(onPool(t, 1))
			p, _ := memoryPort(t, env)
			p.read(t, 8, nil)
			p.read(t, 8, nil)
			synctest.Wait()
			testkit.OK(t, closeIt(p, env))
			for range 2 {
				p.want(t, nil, "", pool.ErrCanceled)
			}
			testkit.Is(t, p.Read(nil, nil), pool.ErrClosed)
			testkit.Is(t, p.Abort(), pool.ErrClosed)
			wantCounts(t, env.Pool, 2, 0)
		})
	}
}

func TestCancellingWaitAbortsAndDeliversNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := onPool(t, 1)
		p, far := memoryPort(t, env)
		p.read(t, 8, "aborted")
		p.read(t, 8, "aborted")
		synctest.Wait()
		testkit.OK(t, p.WaitForCallbacks(t.Context(), true))
		p.read(t, 8, "later")
		send(t, far, "data")
		p.want(t, "later", "data", nil)
		wantCounts(t, env.Pool, 1, 2)
	})
}

func TestDeadlockedWaitAbortsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		near, far := net.Pipe()
		closeLater(t, near, far)
		o := testkit.Must(work.NewIO(near, func(_ *work.Instance, o *work.IO, c work.Completion) {
			testkit.Is(t, o.WaitForCallbacks(t.Context(), true), pool.ErrDeadlock)
			log.Add(fmt.Sprint(c.N, c.Err))
		}, onPool(t, 2)))
		testkit.OK(t, o.Read(make([]byte, 1), nil))
		testkit.OK(t, o.Read(make([]byte, 2), nil))
		send(t, far, "a")
		pass(time.Minute)
		log.Want(t, "1 <nil>")
		send(t, far, "bc")
		testkit.OK(t, o.WaitForCallbacks(t.Context(), false))
		log.Want(t, "1 <nil>", "2 <nil>")
	})
}

func TestStartedOperationRunsToItsEndWithoutDeadlines(t *testing.T) {
	for name, test := range map[string]func(*testing.T, port, settings, func()){
		"Abort spares it": func(t *testing.T, p port, _ settings, finish func()) {
			p.read(t, 8, "queued")
			testkit.OK(t, p.Abort())
			p.want(t, "queued", "", pool.ErrCanceled) // at once: the started one may never end
			finish()
			p.want(t, "started", "data", nil)
		},
		"a cancelling wait awaits its buffer": func(t *testing.T, p port, env settings, finish func()) {
			waited := begin(func() error { return p.WaitForCallbacks(t.Context(), true) })
			pass(time.Hour)
			equal(t, "waits that ended early", len(waited), 0)
			finish()
			testkit.OK(t, <-waited)
			wantCounts(t, env.Pool, 0, 1)
		},
		"closing the pool does not await it": func(t *testing.T, p port, env settings, finish func()) {
			testkit.OK(t, env.Pool.Close())
			finish()
			testkit.OK(t, p.WaitForCallbacks(t.Context(), false))
			wantCounts(t, env.Pool, 0, 1)
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			env := onPool(t, 1)
			r, w := io.Pipe()
			closeLater(t, r, w)
			p := newPort(r, env)
			p.read(t, 8, "started")
			synctest.Wait()
			test(t, p, env, func() { send(t, w, "data") })
		})
	}
}

// slowDisk counts the ReadAt calls in progress, each of which takes a second.
type slowDisk struct{ busy atomic.Int32 }

func (d *slowDisk) ReadAt(buf []byte, _ int64) (int, error) {
	d.busy.Add(1)
	defer d.busy.Add(-1)
	time.Sleep(time.Second)
	return len(buf), nil
}

// On a real file each holds a thread, and the runtime dies at 10,000 of those.
func TestPositionedOperationsOverlapButNotWithoutLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 2000
		var disk slowDisk
		env := onPool(t, 1)
		o := testkit.Must(work.NewIO(&disk, func(*work.Instance, *work.IO, work.Completion) {}, env))
		for i := range int64(n) {
			testkit.OK(t, o.ReadAt(make([]byte, 1), i, nil))
		}
		synctest.Wait()
		if busy := disk.busy.Load(); busy < 2 || busy > n/4 {
			t.Errorf("%d of %d operations are in progress", busy, n)
		}
		testkit.OK(t, o.WaitForCallbacks(t.Context(), false))
		wantCounts(t, env.Pool, n, 0)
	})
}

// The completion of an operation in flight will need the worker that the caller has.
func TestWaitingOnTheOnlyWorkerForAnOperationInFlightIsADeadlock(t *testing.T) {
	for name, wait := range map[string]func(*testing.T, port, *pool.Pool) error{
		"WaitForCallbacks": func(t *testing.T, p port, _ *pool.Pool) error { return p.WaitForCallbacks(t.Context(), false) },
		"Close":            func(_ *testing.T, _ port, limited *pool.Pool) error { return limited.Close() },
	} {
		inBubble(t, name, func(t *testing.T) {
			parent := onPool(t, 1).Pool
			limited := testkit.Must(parent.Limited(1))
			p, _ := memoryPort(t, settings{Pool: limited})
			p.read(t, 1, "unfinished")
			result := make(chan error)
			testkit.OK(t, parent.Submit(func() { result <- wait(t, p, limited) }))
			testkit.Is(t, <-result, pool.ErrDeadlock)
			testkit.OK(t, limited.Close())
			p.want(t, "unfinished", "", pool.ErrCanceled)
		})
	}
}

func TestClosingFromTheOnlyWorkerIsADeadlockIfItAbortsIOFurtherDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := onPool(t, 1).Pool
		outer := testkit.Must(root.Limited(1))
		near, far := net.Pipe()
		defer func() { testkit.OK(t, far.Close()) }()
		o := testkit.Must(work.NewIO(near, func(*work.Instance, *work.IO, work.Completion) {}, settings{Pool: testkit.Must(outer.Limited(1))}))
		testkit.OK(t, o.Read(make([]byte, 1), nil))
		result := make(chan error)
		testkit.OK(t, root.Submit(func() { result <- outer.Close() }))
		testkit.Is(t, <-result, pool.ErrDeadlock)
	})
}
