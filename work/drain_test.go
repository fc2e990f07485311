package work_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// shutdowns are the closes that wait. The environment must name a pool and a cleanup group.
var shutdowns = map[string]func(context.Context, settings) error{
	"pool":    func(ctx context.Context, env settings) error { return env.Pool.Shutdown(ctx) },
	"group":   func(ctx context.Context, env settings) error { return env.CleanupGroup.Shutdown(ctx) },
	"members": func(ctx context.Context, env settings) error { return env.CleanupGroup.CloseMembers(ctx, false) },
}

func eachShutdown(t *testing.T, test func(t *testing.T, env settings, shutDown func(context.Context) error)) {
	t.Helper()
	for name, shutDown := range shutdowns {
		inBubble(t, name, func(t *testing.T) {
			env := grouped(onPool(t, 1))
			test(t, env, func(ctx context.Context) error { return shutDown(ctx, env) })
		})
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// wantTakes checks how long a call takes, and its error.
func wantTakes(t *testing.T, d time.Duration, want error, call func() error) {
	t.Helper()
	start := time.Now()
	testkit.Is(t, call(), want)
	equal(t, "time taken", time.Since(start), d)
}

// slowWriter takes a second for each write, and cannot be interrupted.
type slowWriter struct{}

func (slowWriter) WriteAt(buf []byte, _ int64) (int, error) {
	time.Sleep(time.Second)
	return len(buf), nil
}

func (p port) writeAt(t *testing.T, n int) {
	t.Helper()
	for i := range n {
		testkit.OK(t, p.WriteAt([]byte("x"), int64(i), i))
	}
}

func TestClosingDrainsAcceptedWrites(t *testing.T) {
	eachShutdown(t, func(t *testing.T, env settings, shutDown func(context.Context) error) {
		p := newPort(slowWriter{}, env)
		p.writeAt(t, 30)
		wantTakes(t, 30*time.Second, nil, func() error {
			time.AfterFunc(time.Second, func() { testkit.Is(t, p.Close(), nil) }) // which has no deadline, and shortens nothing
			return shutDown(within(t, time.Minute))
		})
		for i := range int64(30) {
			c := <-p.done
			equal(t, "offset and error", [2]any{c.Offset, c.Err}, [2]any{i, nil})
		}
		testkit.OK(t, p.Flush(t.Context()))
	})
}

func TestADrainEndsAfterTenSecondsAndEachWaitingCloseSaysSo(t *testing.T) {
	eachShutdown(t, func(t *testing.T, env settings, shutDown func(context.Context) error) {
		p, _ := memoryPort(t, env)
		testkit.OK(t, p.Write([]byte("unread"), 1))
		testkit.OK(t, p.Write([]byte("unread"), 2))
		first := begin(func() error { return shutDown(t.Context()) })
		time.Sleep(time.Second)
		wantTakes(t, 9*time.Second, pool.ErrCanceled, func() error { return shutDown(within(t, time.Hour)) })
		testkit.Is(t, <-first, pool.ErrCanceled)
		p.want(t, 1, "", pool.ErrCanceled)
		p.want(t, 2, "", pool.ErrCanceled)
		testkit.OK(t, shutDown(t.Context()))
	})
}

func TestALaterDeadlineShortensADrain(t *testing.T) {
	eachShutdown(t, func(t *testing.T, env settings, shutDown func(context.Context) error) {
		p, _ := memoryPort(t, env)
		testkit.OK(t, p.Write([]byte("unread"), nil))
		wantTakes(t, time.Second, pool.ErrCanceled, func() error {
			first := begin(func() error { return shutDown(t.Context()) })
			testkit.Is(t, shutDown(within(t, time.Second)), context.DeadlineExceeded)
			return <-first
		})
	})
}

// deafPipe has deadline methods that do nothing.
type deafPipe struct {
	io.Reader
	io.Writer
}

func (deafPipe) SetReadDeadline(time.Time) error  { return nil }
func (deafPipe) SetWriteDeadline(time.Time) error { return nil }

func TestClosingAbandonsWhatCannotBeAborted(t *testing.T) {
	eachShutdown(t, func(t *testing.T, env settings, shutDown func(context.Context) error) {
		near, far := net.Pipe()
		p := newPort(deafPipe{near, near}, env)
		p.read(t, 1, "started")
		p.read(t, 1, "queued")
		testkit.OK(t, p.Write([]byte("unread"), "started"))
		synctest.Wait()
		wantTakes(t, 11*time.Second, pool.ErrCanceled, func() error { return shutDown(t.Context()) })
		p.want(t, "queued", "", pool.ErrCanceled)
		testkit.Is(t, p.Flush(t.Context()), pool.ErrCanceled)
		testkit.OK(t, far.Close())
		testkit.OK(t, p.WaitForCallbacks(t.Context(), false))
		wantCounts(t, env.Pool, 1, 2)
	})
}

func TestOnlyACancellingCallAbortsWritesAtOnce(t *testing.T) {
	for name, cancel := range map[string]func(settings) error{
		"Terminate":    func(env settings) error { return env.Pool.Terminate(context.Background()) },
		"CloseMembers": func(env settings) error { return env.CleanupGroup.CloseMembers(context.Background(), true) },
	} {
		inBubble(t, name, func(t *testing.T) {
			env := grouped(onPool(t, 1))
			p, _ := memoryPort(t, env)
			testkit.OK(t, p.Write([]byte("unread"), nil))
			testkit.OK(t, p.Close())
			flushed := begin(func() error { return p.Flush(t.Context()) })
			equal(t, "flushes that ended early", len(flushed), 0)
			wantTakes(t, 0, nil, func() error { return cancel(env) })
			testkit.Is(t, <-flushed, pool.ErrCanceled)
			wantCounts(t, env.Pool, 0, 1)
		})
	}
}

func TestAWriteThatWaitsInItsTLSHandshakeCanBeAborted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		closeLater(t, near, far)
		p := newPort(tls.Server(near, new(tls.Config)), onPool(t, 1))
		testkit.OK(t, p.Write([]byte("hello"), nil))
		synctest.Wait()
		testkit.OK(t, p.Abort())
		p.want(t, nil, "", pool.ErrCanceled)
	})
}

func TestAGroupsWaitCoversWritesButNotReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := grouped(onPool(t, 1))
		p, far := memoryPort(t, env)
		p.read(t, 1, "idle")
		testkit.OK(t, p.Write([]byte("x"), "written"))
		time.AfterFunc(time.Minute, func() { receive(t, far, "x") })
		wantTakes(t, time.Minute, nil, func() error { return env.CleanupGroup.Wait(t.Context()) })
		equal(t, "completions", len(p.done), 1)
	})
}

func TestAGroupsShutdownRefusesNewMembersFromTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := grouped(onPool(t, 1))
		testkit.OK(t, work.Submit(func(in *work.Instance) {
			time.Sleep(time.Second)
			testkit.Is(t, work.Submit(func(*work.Instance) {}, env), pool.ErrClosed)
			<-in.Context().Done()
		}, env))
		testkit.Is(t, env.CleanupGroup.Shutdown(within(t, time.Minute)), context.DeadlineExceeded)
		testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
	})
}

func TestFlushAwaitsEarlierWritesWithoutAWorkerAndReportsAnErrorOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := onPool(t, 1)
		testkit.Hold(t, env.Pool)
		p := newPort(slowWriter{}, env)
		p.writeAt(t, 4)
		equal(t, "matched", p.Cancel(1), true)
		time.AfterFunc(time.Second, func() { testkit.Is(t, p.WriteAt(nil, 0, nil), nil) })
		testkit.Is(t, p.Flush(within(t, time.Second/2)), context.DeadlineExceeded)
		wantTakes(t, 5*time.Second/2, pool.ErrCanceled, func() error { return p.Flush(t.Context()) })
		wantTakes(t, time.Second, nil, func() error { return p.Flush(t.Context()) })
	})
}

func TestCancelAbortsOnlyItsTagAndTheWritesBehindACut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, far := memoryPort(t, onPool(t, 1))
		for _, tag := range []any{nil, []int{1}, math.NaN(), nil} {
			p.read(t, 1, tag)
		}
		for _, tag := range []string{"first", "second", "third"} {
			testkit.OK(t, p.Write([]byte(tag), tag))
		}
		receive(t, far, "fi")
		for _, tag := range []any{"none", []int{1}, math.NaN()} {
			equal(t, "matched", p.Cancel(tag), false)
		}
		equal(t, "matched", p.Cancel("second"), true)
		p.want(t, "second", "", pool.ErrCanceled)
		equal(t, "matched again", p.Cancel("second"), false)
		equal(t, "matched", p.Cancel(nil), true)
		p.want(t, nil, "", pool.ErrCanceled)
		p.want(t, nil, "", pool.ErrCanceled)
		equal(t, "matched", p.Cancel("first"), true)
		testkit.OK(t, p.Write([]byte("later"), "later"))
		p.want(t, "first", "fi", pool.ErrCanceled)
		p.want(t, "third", "", pool.ErrCanceled)
		receive(t, far, "later")
		p.want(t, "later", "later", nil)
		send(t, far, "ab")
		for range 2 {
			testkit.OK(t, (<-p.done).Err)
		}
	})
}

func TestStalledOperationsHoldUpNoOtherHandles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var disk slowDisk
		env := onPool(t, 1)
		for range 400 {
			o := testkit.Must(work.NewIO(&disk, func(*work.Instance, *work.IO, work.Completion) {}, env))
			for range 8 {
				testkit.OK(t, o.ReadAt(nil, 0, nil))
			}
		}
		synctest.Wait()
		equal(t, "in progress", disk.busy.Load(), 3200)
		time.Sleep(time.Second)
	})
}

// handshaker is like a tls.Conn: a write needs a read of the handshake, which a deadline breaks for good.
type handshaker struct {
	net.Conn
	once sync.Once
	err  error
}

func (h *handshaker) HandshakeContext(context.Context) error {
	h.once.Do(func() { _, h.err = h.Conn.Read(make([]byte, 1)) })
	return h.err
}

func (h *handshaker) Write(buf []byte) (int, error) {
	if err := h.HandshakeContext(context.Background()); err != nil {
		return 0, err
	}
	return h.Conn.Write(buf)
}

func (*handshaker) Read([]byte) (int, error) { time.Sleep(2 * time.Second); return 0, io.EOF }

func TestClosingSparesTheHandshakeThatAWriteNeeds(t *testing.T) {
	eachShutdown(t, func(t *testing.T, env settings, shutDown func(context.Context) error) {
		near, far := net.Pipe()
		closeLater(t, near, far)
		p := newPort(&handshaker{Conn: near}, env)
		testkit.OK(t, p.Write([]byte("data"), nil))
		p.read(t, 1, nil)
		synctest.Wait()
		closed := begin(func() error { return shutDown(t.Context()) })
		send(t, far, "!")
		receive(t, far, "data")
		testkit.OK(t, errors.Join(<-closed, p.Flush(t.Context()), p.WaitForCallbacks(t.Context(), false)))
	})
}

func TestACancellingCloseAwaitsABufferThatADrainAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := grouped(onPool(t, 1))
		r, w := io.Pipe()
		testkit.OK(t, newPort(w, env).Write([]byte("x"), nil))
		testkit.Is(t, env.CleanupGroup.Close(), pool.ErrCanceled)
		time.AfterFunc(time.Hour, func() { receive(t, r, "x") })
		wantTakes(t, time.Hour, nil, func() error { return env.CleanupGroup.CloseMembers(t.Context(), true) })
	})
}

type exiting struct{}

func (exiting) Write([]byte) (int, error) { runtime.Goexit(); return 0, nil }

func TestAGoexitInTheHandleIsThatOperationsError(t *testing.T) {
	p := newPort(exiting{}, onPool(t, 1))
	for tag := range 2 {
		testkit.OK(t, p.Write(nil, tag))
	}
	p.want(t, 0, "", pool.ErrGoexit)
	p.want(t, 1, "", pool.ErrGoexit)
}

func TestCancelFindsATagAmongManyOperationsAndThenAmongFew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := memoryPort(t, onPool(t, 1))
		for tag := range 200 {
			p.read(t, 1, tag)
		}
		for tag := 199; tag >= 0; tag-- {
			equal(t, "matched", [2]bool{p.Cancel(tag), p.Cancel(tag + 1)}, [2]bool{true, false})
			p.want(t, tag, "", pool.ErrCanceled)
		}
	})
}
