//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package ioop

import "golang.org/x/sys/unix"

const getTermios = unix.TIOCGETA
