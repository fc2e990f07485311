//go:build unix && !linux && !darwin && !freebsd

package signal

func readable(fd int) (bool, error) { return pollReadable(fd) }

// register returns nil, so that every watch samples.
func register(int) *blocking { return nil }
