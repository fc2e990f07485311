package ioop

import (
	"context"
	"io"
	"os"
	"reflect"

	"github.com/threadpool/threadpool/internal/errs"
)

// Init finds out what target can do, and how.
func (h *Handle) Init(target any, sink Sink) error {
	h.target, h.sink = target, sink
	h.reads.vacant, h.writes.vacant, h.readAts.vacant = 1, 1, readAtsInFlight
	if v := reflect.ValueOf(target); v.Kind() == reflect.Pointer && v.IsNil() {
		return errs.Invalid("a nil handle of type %T", target)
	}
	_, h.can[Read] = target.(io.Reader)
	_, h.can[Write] = target.(io.Writer)
	_, h.can[ReadAt] = target.(io.ReaderAt)
	_, h.can[WriteAt] = target.(io.WriterAt)
	switch target := target.(type) {
	case *os.File:
		h.openFile(target)
	case interface{ HandshakeContext(context.Context) error }:
		h.handshake = newHandshake(target.HandshakeContext)
	default:
		if err := h.openDevice(target); err != nil {
			return err
		}
	}
	if h.can == [kinds]bool{} {
		return errs.Invalid("a handle of type %T can neither read nor write", target)
	}
	return nil
}

// openFile asks f what it can do, since it has every method, whatever it was opened on and for.
func (h *Handle) openFile(f *os.File) {
	var kind os.FileMode
	if info, err := f.Stat(); err == nil {
		kind = info.Mode()
	}
	positioned := kind&(os.ModeNamedPipe|os.ModeSocket) == 0
	mode := access(f)
	h.can[Read], h.can[Write] = mode.reads, mode.writes
	h.can[ReadAt], h.can[WriteAt] = mode.reads && positioned, mode.writes && positioned && !mode.appends
	h.file = &file{File: f, stream: !positioned || kind&os.ModeCharDevice != 0}
}

type accessMode struct{ reads, writes, appends bool }

// unknownAccess stands for a mode that cannot be found out. It allows everything, and leaves it to the operation to fail.
var unknownAccess = accessMode{reads: true, writes: true}
