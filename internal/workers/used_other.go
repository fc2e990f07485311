//go:build !unix && !windows

package workers

import "time"

func (*process) used() time.Duration { return 0 }
