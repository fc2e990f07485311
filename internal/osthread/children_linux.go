package osthread

import "golang.org/x/sys/unix"

// hasDependants reports whether the calling thread is the parent of any process. It reaps none, and does
// not block: the kernel answers ECHILD if there is nobody to wait for.
func hasDependants() bool {
	const options = unix.WEXITED | unix.WNOHANG | unix.WNOWAIT | unix.WALL | unix.WNOTHREAD
	return unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), options, nil) == nil
}
