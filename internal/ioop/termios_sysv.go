//go:build aix || linux || solaris

package ioop

import "golang.org/x/sys/unix"

const getTermios = unix.TCGETS
