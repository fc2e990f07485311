package ioop

import (
	"io"
	"os"
	"reflect"
)

// abilities says which kinds of operation target supports. An *os.File has every method,
// whatever it was opened on and for, so it is asked further.
func abilities(target any) (can [kinds]bool) {
	if v := reflect.ValueOf(target); v.Kind() == reflect.Pointer && v.IsNil() {
		return can
	}
	_, can[Read] = target.(io.Reader)
	_, can[Write] = target.(io.Writer)
	_, can[ReadAt] = target.(io.ReaderAt)
	_, can[WriteAt] = target.(io.WriterAt)
	file, ok := target.(*os.File)
	if !ok {
		return can
	}
	info, err := file.Stat()
	positioned := err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0
	mode := access(file)
	can[Read], can[Write] = mode.reads, mode.writes
	can[ReadAt], can[WriteAt] = mode.reads && positioned, mode.writes && positioned && !mode.appends
	return can
}

type accessMode struct{ reads, writes, appends bool }

// unknownAccess leaves it to the operation to fail.
var unknownAccess = accessMode{reads: true, writes: true}
