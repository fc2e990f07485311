package work_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

func tempFile(t *testing.T) *os.File {
	f := testkit.Must(os.CreateTemp("", "threadpool"))
	t.Cleanup(func() { testkit.Is(t, os.Remove(f.Name()), nil) })
	closeLater(t, f)
	return f
}

// loopback returns a function that makes TCP connections and gives both ends.
func loopback(t *testing.T) (connect func() (near, far *net.TCPConn)) {
	listener := testkit.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	closeLater(t, listener)
	address := net.TCPAddrFromAddrPort(testkit.Must(netip.ParseAddrPort(listener.Addr().String())))
	return func() (near, far *net.TCPConn) {
		near, far = testkit.Must(net.DialTCP("tcp", nil, address)), testkit.Must(listener.AcceptTCP())
		closeLater(t, near, far)
		return near, far
	}
}

// eachStream runs the test on each kind of stream whose operations can be aborted.
func eachStream(t *testing.T, test func(t *testing.T, r io.ReadCloser, w io.WriteCloser)) {
	t.Run("TCP", func(t *testing.T) {
		r, w := loopback(t)()
		test(t, r, w)
	})
	t.Run("pipe", func(t *testing.T) {
		r, w, err := os.Pipe()
		testkit.OK(t, err)
		closeLater(t, r, w)
		test(t, r, w)
	})
}

// noise returns n bytes in which any loss or reordering shows.
func noise(n, seed int) []byte {
	rng := rand.New(rand.NewPCG(uint64(seed), 0))
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	return data
}

func TestFileIsWrittenAndReadAtOffsets(t *testing.T) {
	const blocks, size = 100, 512
	f := tempFile(t)
	p := newPort(f, onPool(t, 4))
	want, got := noise(blocks*size, 0), make([]byte, blocks*size)
	transfer := func(start func([]byte, int64, any) error, data []byte) {
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(blocks) {
			testkit.OK(t, start(data[i*size:][:size], int64(i*size), nil))
		}
		testkit.OK(t, p.WaitForCallbacks(t.Context(), false))
		equal(t, "completions", len(p.done), blocks)
		for range blocks {
			c := <-p.done
			testkit.OK(t, c.Err)
			equal(t, "N", c.N, size)
		}
	}
	transfer(p.WriteAt, want)
	equal(t, "the file is right", bytes.Equal(testkit.Must(os.ReadFile(f.Name())), want), true)
	transfer(p.ReadAt, got)
	equal(t, "the reads are right", bytes.Equal(got, want), true)

	testkit.OK(t, p.ReadAt(make([]byte, size), blocks*size-3, "tail"))
	p.want(t, "tail", string(want[len(want)-3:]), io.EOF)
	testkit.OK(t, f.Close())
	p.read(t, 1, "closed")
	p.want(t, "closed", "", os.ErrClosed)
}

func TestStreamGivesShortReadsThenEOF(t *testing.T) {
	eachStream(t, func(t *testing.T, r io.ReadCloser, w io.WriteCloser) {
		p := newPort(r, onPool(t, 1))
		for _, data := range []string{"a", "b"} {
			p.read(t, 1024, nil)
			send(t, w, data)
			p.want(t, nil, data, nil)
		}
		p.read(t, 1024, nil)
		testkit.OK(t, w.Close())
		p.want(t, nil, "", io.EOF)
	})
}

func TestHandleClosedInMidOperationFailsEachOnce(t *testing.T) {
	eachStream(t, func(t *testing.T, r io.ReadCloser, w io.WriteCloser) {
		env := onPool(t, 1)
		p := newPort(r, env)
		for i := range 3 {
			p.read(t, 1, i)
		}
		send(t, w, "a")
		p.want(t, 0, "a", nil)
		testkit.OK(t, r.Close())
		for range 2 {
			if c := <-p.done; !errors.Is(c.Err, net.ErrClosed) {
				testkit.Is(t, c.Err, os.ErrClosed)
			}
		}
		testkit.OK(t, p.WaitForCallbacks(t.Context(), false))
		wantCounts(t, env.Pool, 3, 0)
	})
}

func TestResetReachesTheCompletion(t *testing.T) {
	near, far := loopback(t)()
	p := newPort(near, onPool(t, 1))
	p.read(t, 8, nil)
	testkit.OK(t, far.SetLinger(0))
	testkit.OK(t, far.Close())
	c := <-p.done
	if runtime.GOOS == "windows" && errors.Is(c.Err, io.EOF) {
		t.Skip("the reset arrived as EOF, as it sometimes does under Wine")
	}
	if _, fromOS := errors.AsType[*net.OpError](c.Err); !fromOS || c.N != 0 {
		t.Errorf("completion = %+v, want the connection's own error", c)
	}
}

// Both ends carry on from the N of each completion, so a wrong N, or a byte that
// an aborted operation swallowed, corrupts the copy.
func TestAbortsThatRaceWithTransfersLoseNoByte(t *testing.T) {
	eachStream(t, func(t *testing.T, r io.ReadCloser, w io.WriteCloser) {
		env := onPool(t, 2)
		want := noise(1<<20, 0)
		reader, writer := newPort(r, env), newPort(w, env)
		_, isPipe := w.(*os.File)
		spareWriter := isPipe && runtime.GOOS == "windows" // which does not count what an aborted write has sent
		transfer := func(p port, start func([]byte, any) error, rest []byte, chunk int) {
			for round := 0; len(rest) > 0; round++ {
				testkit.Is(t, start(rest[:min(chunk, len(rest))], nil), nil)
				if round%4 != 0 && (p == reader || !spareWriter) {
					yield(round % 3)
					testkit.Is(t, p.Abort(), nil)
				}
				c := <-p.done
				if c.Err != nil && (round%4 == 0 || !errors.Is(c.Err, pool.ErrCanceled)) {
					t.Errorf("operation %d: %v", round, c.Err)
				}
				rest = rest[c.N:]
			}
		}
		got := make([]byte, len(want))
		var ends sync.WaitGroup
		ends.Go(func() { transfer(writer, writer.Write, want, 100_000) })
		ends.Go(func() { transfer(reader, reader.Read, got, 1000) })
		ends.Wait()
		equal(t, "the copy is right", bytes.Equal(got, want), true)
	})
}

func TestBufferIsFreeAfterACancellingWait(t *testing.T) {
	eachStream(t, func(t *testing.T, r io.ReadCloser, w io.WriteCloser) {
		o := testkit.Must(work.NewIO(r, func(*work.Instance, *work.IO, work.Completion) {}, onPool(t, 2)))
		buf := make([]byte, 8)
		for round := range 300 {
			testkit.OK(t, o.Read(buf, nil))
			yield(round % 3)
			testkit.OK(t, o.WaitForCallbacks(t.Context(), true))
			clear(buf)
			send(t, w, "x")
			receive(t, r, "x") // a read still in flight would take this byte
			equal(t, "the buffer's first byte", buf[0], 0)
		}
	})
}

// echo serves conn, a few bytes at a time, and calls ended with the error that
// ends it.
func echo(t *testing.T, conn net.Conn, env settings, ended func(error)) {
	const reading, writing = 1, 2
	buf := make([]byte, 24)
	o := testkit.Must(work.NewIO(conn, func(_ *work.Instance, o *work.IO, c work.Completion) {
		err := c.Err
		if err == nil && c.Tag == reading {
			err = o.Write(buf[:c.N], writing)
		} else if err == nil {
			err = o.Read(buf, reading)
		}
		if err != nil {
			ended(err)
		}
	}, env))
	testkit.OK(t, o.Read(buf, reading))
}

func TestTwoWorkersServeAThousandConnections(t *testing.T) {
	const n = 1000
	env, connect := grouped(onPool(t, 2)), loopback(t)
	clients, servers, endings := make([]*net.TCPConn, n), make([]*net.TCPConn, n), make([]chan error, n)
	for i := range n {
		clients[i], servers[i] = connect()
		endings[i] = make(chan error, 2)
		echo(t, servers[i], env, func(err error) { endings[i] <- err })
	}
	for i, client := range clients {
		send(t, client, string(noise(64, i)))
	}
	for i, client := range clients {
		receive(t, client, string(noise(64, i)))
	}

	// A quarter each: a polite close, a reset, a close under the server's feet,
	// and nothing until the group closes.
	for i := 0; i < n; i += 4 {
		testkit.OK(t, errors.Join(clients[i].Close(), clients[i+1].SetLinger(0), clients[i+1].Close(), servers[i+2].Close()))
	}
	for i := 0; i < n; i += 4 {
		testkit.Is(t, <-endings[i], io.EOF)
		if <-endings[i+1] == nil {
			t.Error("a connection that was reset ended without an error")
		}
		testkit.Is(t, <-endings[i+2], net.ErrClosed)
	}
	testkit.OK(t, env.CleanupGroup.Close())
	for i, ending := range endings {
		equal(t, "endings not yet seen", len(ending), i%4/3)
	}
}

// wantAbortedReadToTakeNoLaterInput checks that each kind of close aborts a read that has started on a new pipe, and that
// what is written afterwards stays in the pipe.
func wantAbortedReadToTakeNoLaterInput(t *testing.T, newPipe func(*testing.T) (r, w *os.File)) {
	for name, closeIt := range closers {
		t.Run(name, func(t *testing.T) {
			r, w := newPipe(t)
			env := grouped(onPool(t, 1))
			p := newPort(r, env)
			p.read(t, 8, 1)
			p.read(t, 8, 2)
			send(t, w, "first")
			p.want(t, 1, "first", nil) // so the second has started
			testkit.OK(t, closeIt(p, env))
			p.want(t, 2, "", pool.ErrCanceled)
			send(t, w, "second")
			receive(t, r, "second")
		})
	}
}
