package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/overlapped"
)

// maxUnsent is how many messages a client may fall behind before it is dropped.
const maxUnsent = 1000

// service runs its callbacks one at a time, so they share its fields without a lock.
type service struct {
	env     environ.CallbackEnviron
	pipe    *uint16
	dir     windows.Handle
	clients map[*client]bool
	failed  chan error // has the first error that it cannot carry on from
}

type client struct {
	handle windows.Handle
	io     *work.IO
	// pending counts its operations, of which the last to complete closes the handle.
	pending int
}

// start returns once the directory is watched and the pipe exists.
func start(dir, pipe string) (*service, error) {
	name, err := windows.UTF16PtrFromString(pipe)
	if err != nil {
		return nil, fmt.Errorf("pipe %q: %w", pipe, err)
	}
	serial, err := pool.New(pool.WithMaxWorkers(1))
	if err != nil {
		return nil, err
	}
	handle, err := openDirectory(dir)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", dir, err)
	}
	s := &service{pipe: name, dir: handle, clients: map[*client]bool{}, failed: make(chan error, 1)}
	s.env = environ.CallbackEnviron{Pool: serial, CleanupGroup: new(environ.CleanupGroup)}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, s.shutdown(context.Background()))
	}
	return s, nil
}

func (s *service) open() error {
	if err := watch(s.dir, s.broadcast, s.fail, s.env); err != nil {
		return err
	}
	connects, err := work.NewOp(s.connected, closeHandle, s.env)
	if err != nil {
		return err
	}
	return s.listen(connects, windows.FILE_FLAG_FIRST_PIPE_INSTANCE)
}

// listen creates an instance of the pipe, and begins to wait for its client.
func (s *service) listen(connects *work.Op[windows.Handle], flags uint32) error {
	const mode = windows.PIPE_TYPE_MESSAGE | windows.PIPE_READMODE_MESSAGE | windows.PIPE_REJECT_REMOTE_CLIENTS
	h, err := windows.CreateNamedPipe(s.pipe, windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_OVERLAPPED|flags,
		mode, windows.PIPE_UNLIMITED_INSTANCES, 4096, 4096, 0, nil)
	if err != nil {
		return fmt.Errorf("creating %s: %w", windows.UTF16PtrToString(s.pipe), err)
	}
	err = connects.Start(context.Background(), func(ctx context.Context) (windows.Handle, error) {
		_, err := overlapped.Do(ctx, h, func(o *windows.Overlapped) error { return windows.ConnectNamedPipe(h, o) })
		if err == nil || errors.Is(err, windows.ERROR_PIPE_CONNECTED) || errors.Is(err, windows.ERROR_NO_DATA) {
			return h, nil // the last two mean that the client came first, and perhaps has left
		}
		closeHandle(h)
		return 0, err
	})
	if err != nil {
		closeHandle(h)
	}
	return err
}

func (s *service) connected(_ *work.Instance, connects *work.Op[windows.Handle], h windows.Handle, err error) {
	if err != nil {
		s.fail(err)
		return
	}
	s.fail(s.listen(connects, 0))
	c := &client{handle: h}
	c.io, err = work.NewIO(h, func(_ *work.Instance, _ *work.IO, done work.Completion) { s.completed(c, done) }, s.env)
	if err != nil {
		closeHandle(h)
		s.fail(err)
		return
	}
	s.clients[c] = true
	c.begin(c.io.Read, make([]byte, 1), "read") // a client says nothing, so this ends when it hangs up
	c.begin(c.io.Write, []byte("watching\n"), "write")
	s.release(c)
}

func (c *client) begin(operation func([]byte, any) error, buf []byte, tag string) {
	if operation(buf, tag) == nil { // it fails only once the client or the service is being closed
		c.pending++
	}
}

func (s *service) completed(c *client, done work.Completion) {
	c.pending--
	if done.Err != nil || done.Tag == "read" {
		_ = c.io.Close() // it never fails
	}
	s.release(c)
}

// release closes a client that has no operation left.
func (s *service) release(c *client) {
	if c.pending == 0 {
		delete(s.clients, c)
		_ = c.io.Close()
		closeHandle(c.handle)
	}
}

func (s *service) broadcast(message string) {
	for c := range s.clients {
		if c.pending > maxUnsent {
			_ = c.io.Abort() // which fails if it is being closed already
		} else {
			c.begin(c.io.Write, []byte(message+"\n"), "write")
		}
	}
}

// fail ignores nil, and the errors that shutting down causes.
func (s *service) fail(err error) {
	if err != nil && !errors.Is(err, pool.ErrCanceled) && !errors.Is(err, pool.ErrClosed) && len(s.failed) == 0 {
		s.failed <- err
	}
}

// shutdown lets the messages that have been accepted go out until ctx ends, and closes every handle.
func (s *service) shutdown(ctx context.Context) error {
	err := s.env.CleanupGroup.Shutdown(ctx)
	err = errors.Join(err, s.env.CleanupGroup.CloseMembers(context.WithoutCancel(ctx), true), s.env.Pool.Close())
	for c := range s.clients { // whose last completions were discarded
		closeHandle(c.handle)
	}
	closeHandle(s.dir)
	return err
}

func closeHandle(h windows.Handle) {
	if err := windows.CloseHandle(h); err != nil {
		log.Printf("closing handle %#x: %v", h, err)
	}
}
