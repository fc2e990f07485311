package workers

import (
	"time"

	"golang.org/x/sys/windows"
)

func (*process) used() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // a process may always ask
	return 100 * (time.Duration(kernel.HighDateTime+user.HighDateTime)<<32 + time.Duration(kernel.LowDateTime) + time.Duration(user.LowDateTime))
}
