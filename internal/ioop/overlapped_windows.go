package ioop

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/internal/signal"
)

// Overlapped starts an operation on h and waits for it, for overlapped.Do. Its end sets an event, which is watched like any handle.
func Overlapped(ctx context.Context, h windows.Handle, start func(*windows.Overlapped) error) (n uint32, err error) {
	event, err := windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		return 0, os.NewSyscallError("CreateEvent", err)
	}
	watch, err := signal.Adopt(event) // first, since nothing may fail once the system has the buffers
	if err != nil {
		return 0, err
	}
	defer watch.Stop()

	// Pinning the call puts all that start refers to on the heap, where it does not move, and keeps it alive.
	call := &struct {
		windows.Overlapped
		start func(*windows.Overlapped) error
	}{start: start}
	var pinner runtime.Pinner
	pinner.Pin(call)
	defer pinner.Unpin()

	call.HEvent = event | 1 // the low bit keeps the packet from a completion port
	runtime.LockOSThread()
	undo := osthread.Keep()
	defer undo()
	func() {
		defer runtime.UnlockOSThread()
		err = call.start(&call.Overlapped)
	}()
	switch {
	case errors.Is(err, windows.ERROR_MORE_DATA):
		return uint32(call.InternalHigh), err
	case err != nil && !errors.Is(err, windows.ERROR_IO_PENDING):
		return 0, err
	}
	ended := make(chan struct{})
	watch.Start(func() { close(ended) })
	select {
	case <-ended:
	case <-ctx.Done():
		_ = windows.CancelIoEx(h, &call.Overlapped) // fails if the operation has ended
		<-ended
	}
	err = windows.GetOverlappedResult(h, &call.Overlapped, &n, false)
	if errors.Is(err, windows.ERROR_OPERATION_ABORTED) && ctx.Err() != nil {
		err = ctx.Err()
	}
	return n, err
}

// device is an overlapped handle: a file, a pipe or a device.
type device windows.Handle

// openDevice makes h use target directly, if that is a windows.Handle.
func (h *Handle) openDevice(target any) error {
	handle, ok := target.(windows.Handle)
	if !ok {
		return nil
	}
	const fileAccessInformation, fileModeInformation = 8, 16
	d := device(handle)
	kind, kindErr := windows.GetFileType(handle)
	rights, rightsErr := d.query(fileAccessInformation)
	mode, modeErr := d.query(fileModeInformation)
	if err := cmp.Or(kindErr, rightsErr, modeErr); err != nil {
		return errs.Invalid("handle %#x is not a file, a pipe or a device: %v", uintptr(handle), err)
	}
	if mode&(windows.FILE_SYNCHRONOUS_IO_ALERT|windows.FILE_SYNCHRONOUS_IO_NONALERT) != 0 {
		return errs.Invalid("handle %#x was not opened with FILE_FLAG_OVERLAPPED", uintptr(handle))
	}
	reads := rights&windows.FILE_READ_DATA != 0
	writes := rights&(windows.FILE_WRITE_DATA|windows.FILE_APPEND_DATA) != 0
	stream, positioned := kind != windows.FILE_TYPE_DISK, kind != windows.FILE_TYPE_PIPE
	h.can = [kinds]bool{Read: reads && stream, Write: writes && stream, ReadAt: reads && positioned, WriteAt: writes && positioned}
	h.device = d.perform
	return nil
}

// query returns a class of information that is one word.
func (d device) query(class uint32) (word uint32, err error) {
	var status windows.IO_STATUS_BLOCK
	err = windows.NtQueryInformationFile(windows.Handle(d), &status, (*byte)(unsafe.Pointer(&word)), 4, class)
	return word, err
}

// perform does op, in pieces if need be. It keeps the contracts of package io: only a Read may be short without an error.
func (d device) perform(ctx context.Context, op Op) (n int, err error) {
	const maxPiece = 1 << 30 // the system's counts have 32 bits
	h, call, short := windows.Handle(d), windows.ReadFile, io.EOF
	if op.Kind == Write || op.Kind == WriteAt {
		call, short = windows.WriteFile, io.ErrShortWrite
	}
	for ctx.Err() == nil {
		rest, off := op.Buf[n:], op.Off+int64(n)
		piece := rest[:min(len(rest), maxPiece)]
		done, err := Overlapped(ctx, h, func(o *windows.Overlapped) error {
			o.Offset, o.OffsetHigh = uint32(off), uint32(off>>32)
			return call(h, piece, new(uint32), o)
		})
		n += int(done)
		switch {
		case errors.Is(err, windows.ERROR_BROKEN_PIPE) && op.Kind == Read, errors.Is(err, windows.ERROR_HANDLE_EOF):
			return n, io.EOF
		case err != nil || op.Kind == Read || n == len(op.Buf):
			return n, err
		case int(done) < len(piece):
			return n, short
		}
	}
	return n, ctx.Err()
}
