package main

import (
	"syscall"
	"time"
)

// cpuTime returns the processor time that this process has used. Windows counts it
// in ticks of about 16 ms, so the rows that use it need a larger -scale there.
func cpuTime() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	check(syscall.GetProcessTimes(must(syscall.GetCurrentProcess()), &created, &exited, &kernel, &user))
	span := func(t syscall.Filetime) time.Duration {
		return 100 * (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime))
	}
	return span(kernel) + span(user)
}
