//go:build !windows

package main

import (
	"syscall"
	"time"
)

// cpuTime returns the processor time that this process has used.
func cpuTime() time.Duration {
	const self = 0 // RUSAGE_SELF, which not every port declares
	var usage syscall.Rusage
	check(syscall.Getrusage(self, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
