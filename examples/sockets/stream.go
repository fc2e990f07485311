package main

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
)

// A stream is a TCP connection with one operation at a time, each under a timeout. So its callbacks never overlap, and
// whichever starts no further operation closes it.
type stream struct {
	io      *work.IO
	timer   *work.Timer
	timeout time.Duration
	current atomic.Pointer[operation]
}

// An operation is the tag of one, as a struct around an OVERLAPPED is in Win32.
type operation struct {
	read     bool
	deadline time.Time
}

// serve takes over conn. It calls next at once and after each operation, until either fails. Then it closes conn,
// and passes closed the error.
func serve(conn net.Conn, env environ.CallbackEnviron, timeout time.Duration, next func(s *stream, received []byte) error, closed func(error)) {
	s := &stream{timeout: timeout}
	var once sync.Once
	closeConn := func(why error) { once.Do(func() { closed(errors.Join(why, conn.Close())) }) }
	step := func(received []byte, err error) {
		if err == nil {
			err = next(s, received)
		}
		if err != nil {
			closeConn(errors.Join(err, s.io.Close(), s.timer.Close()))
		}
	}
	var err error
	if s.timer, err = work.NewTimer(s.expire, env); err != nil {
		closeConn(err)
		return
	}
	env.OnCancel = func() { closeConn(net.ErrClosed) } // a cancelling close discards the callback that would
	s.io, err = work.NewIO(conn, func(_ *work.Instance, _ *work.IO, c work.Completion) {
		if !c.Tag.(*operation).read {
			c.N = 0
		}
		step(c.Buf[:c.N], c.Err)
	}, env)
	if err != nil {
		closeConn(errors.Join(err, s.timer.Close()))
		return
	}
	step(nil, nil)
}

func (s *stream) read(buf []byte) error  { return s.start(s.io.Read, buf, true) }   // WSARecv
func (s *stream) write(buf []byte) error { return s.start(s.io.Write, buf, false) } // WSASend

func (s *stream) start(call func([]byte, any) error, buf []byte, read bool) error {
	op := &operation{read, time.Now().Add(s.timeout)}
	s.current.Store(op)
	if _, err := s.timer.Set(work.Schedule{After: s.timeout, Period: s.timeout}); err != nil {
		return err
	}
	return call(buf, op)
}

// expire checks the time, since a tick that was meant for the last operation may have been queued already.
func (s *stream) expire(*work.Instance, *work.Timer) {
	if op := s.current.Load(); !time.Now().Before(op.deadline) {
		s.io.Cancel(op) // CancelIoEx
	}
}
