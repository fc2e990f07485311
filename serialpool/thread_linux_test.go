package serialpool_test

import "golang.org/x/sys/unix"

func threadID() uint64 { return uint64(unix.Gettid()) }
