package work_test

import (
	"io"
	"os"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

func openHandle(t *testing.T, name string, access, flags uint32) windows.Handle {
	h := testkit.Must(windows.CreateFile(windows.StringToUTF16Ptr(name), access,
		windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE, nil, windows.OPEN_EXISTING, flags, 0))
	testkit.CloseHandle(t, h)
	return h
}

func TestAnOverlappedFileIsReadAndWrittenOnlyAtOffsets(t *testing.T) {
	name := tempFile(t).Name()
	p := newPort(openHandle(t, name, windows.GENERIC_READ|windows.GENERIC_WRITE, windows.FILE_FLAG_OVERLAPPED), onPool(t, 1))
	wantInvalid(t, p.Read(make([]byte, 1), nil), "Read")
	wantInvalid(t, p.Write(make([]byte, 1), nil), "Write")
	testkit.OK(t, p.WriteAt([]byte("data"), 2, nil))
	p.want(t, nil, "data", nil)
	for off, want := range map[int64]string{3: "ata", 6: "", 1<<32 + 2: ""} {
		testkit.OK(t, p.ReadAt(make([]byte, 4), off, off))
		p.want(t, off, want, io.EOF)
	}
	testkit.OK(t, p.ReadAt(make([]byte, 4), 2, nil))
	p.want(t, nil, "data", nil)
}

func TestWhatAWindowsHandleCannotDoIsInvalidAtTheCall(t *testing.T) {
	env, name := onPool(t, 1), tempFile(t).Name()
	ignore := func(*work.Instance, *work.IO, work.Completion) {}
	event := testkit.Must(windows.CreateEvent(nil, 0, 0, nil))
	testkit.CloseHandle(t, event)
	for _, h := range []windows.Handle{0, windows.InvalidHandle, event} {
		wantInvalid(t, errOf(work.NewIO(h, ignore, env)), "NewIO", "not a file")
	}
	wantInvalid(t, errOf(work.NewIO(openHandle(t, name, windows.GENERIC_READ, 0), ignore, env)), "FILE_FLAG_OVERLAPPED")
	readOnly := newPort(openHandle(t, name, windows.GENERIC_READ, windows.FILE_FLAG_OVERLAPPED), env)
	wantInvalid(t, readOnly.WriteAt(make([]byte, 1), 0, nil), "WriteAt")
	pipe, _ := testkit.MessagePipe(t)
	wantInvalid(t, newPort(pipe, env).ReadAt(make([]byte, 1), 0, nil), "ReadAt")
}

func TestOnAMessagePipeOnlyHangingUpIsEOF(t *testing.T) {
	server, dial := testkit.MessagePipe(t)
	client, hangUp := dial()
	p := newPort(server, onPool(t, 1))
	for range 4 {
		p.read(t, 4, nil)
	}
	testkit.Send(t, client, "")
	p.want(t, nil, "", nil)
	testkit.Send(t, client, "longer")
	p.want(t, nil, "long", windows.ERROR_MORE_DATA)
	p.want(t, nil, "er", nil)
	hangUp()
	p.want(t, nil, "", io.EOF)
}

func TestAWriteToAnOverlappedHandlePassesAPendingReadAndEachIsCancelledAlone(t *testing.T) {
	server, dial := testkit.MessagePipe(t)
	client, _ := dial()
	p := newPort(server, onPool(t, 1))
	p.read(t, 8, "cancelled")
	p.read(t, 8, "kept")
	testkit.OK(t, p.Write([]byte("out"), "write"))
	p.want(t, "write", "out", nil)
	testkit.OK(t, p.Write(make([]byte, 1<<20), "stalled"))
	for _, tag := range []string{"cancelled", "stalled"} {
		equal(t, "matched", p.Cancel(tag), true)
		p.want(t, tag, "", pool.ErrCanceled)
	}
	testkit.Send(t, client, "in")
	p.want(t, "kept", "in", nil)
}

// anonymousPipe is what exec.Cmd gives for a child's output.
func anonymousPipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	testkit.OK(t, err)
	closeLater(t, r, w)
	return r, w
}

func TestAReadOfAnAnonymousPipeIsAbortedAndTakesNoLaterInput(t *testing.T) {
	wantAbortedReadToTakeNoLaterInput(t, anonymousPipe)
}

func TestACancellingWaitEndsAStalledWriteToAnAnonymousPipe(t *testing.T) {
	r, w := anonymousPipe(t)
	p := newPort(w, onPool(t, 1))
	testkit.OK(t, p.Write(make([]byte, 1<<20), nil))
	receive(t, r, "\x00")
	testkit.OK(t, p.WaitForCallbacks(t.Context(), true))
	testkit.Is(t, p.Flush(t.Context()), pool.ErrCanceled)
}
