package work_test

import (
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// serialLine returns a blocking terminal whose reads time out after so many tenths of a second, and its other end.
func serialLine(t *testing.T, tenths uint8) (near, far *os.File) {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("there are no pseudo-terminals here: %v", err)
	}
	testkit.OK(t, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	name := fmt.Sprint("/dev/pts/", testkit.Must(unix.IoctlGetUint32(master, unix.TIOCGPTN)))
	line := testkit.Must(unix.Open(name, unix.O_RDWR|unix.O_NOCTTY, 0))
	near, far = os.NewFile(uintptr(line), name), os.NewFile(uintptr(master), "master")
	closeLater(t, near, far)
	settings := testkit.Must(unix.IoctlGetTermios(line, unix.TCGETS))
	settings.Lflag &^= unix.ICANON
	settings.Cc[unix.VMIN], settings.Cc[unix.VTIME] = 0, tenths
	testkit.OK(t, unix.IoctlSetTermios(line, unix.TCSETS, settings))
	return near, far
}

func TestAReadOfATerminalEndsAtItsOwnTimeout(t *testing.T) {
	for tenths := range uint8(2) {
		near, far := serialLine(t, tenths)
		p := newPort(near, onPool(t, 1))
		p.read(t, 8, nil)
		p.want(t, nil, "", io.EOF)
		send(t, far, "x")
		receive(t, far, "x") // the echo, so the input is there
		p.read(t, 8, nil)
		p.want(t, nil, "x", nil)
	}
}

func TestAReadOfATerminalIsAbortedBeforeItsOwnTimeout(t *testing.T) {
	near, far := serialLine(t, 255)
	p := newPort(near, onPool(t, 1))
	p.read(t, 8, 1)
	p.read(t, 8, 2)
	send(t, far, "x")
	p.want(t, 1, "x", nil) // so the second has started
	testkit.OK(t, p.Abort())
	p.want(t, 2, "", pool.ErrCanceled)
}

func TestAReadOfABlockingSocketEndsAtItsOwnTimeout(t *testing.T) {
	fds := testkit.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
	testkit.OK(t, unix.SetsockoptTimeval(fds[0], unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Usec: 10_000}))
	near, far := os.NewFile(uintptr(fds[0]), "near"), os.NewFile(uintptr(fds[1]), "far")
	closeLater(t, near, far)
	p := newPort(near, onPool(t, 1))
	p.read(t, 8, nil)
	p.want(t, nil, "", unix.EAGAIN)
}
