//go:build !unix && !windows

package main

import "time"

func cpuTime() time.Duration {
	panic("this system does not report CPU time: leave those rows out with -run")
}
