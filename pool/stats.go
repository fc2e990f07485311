package pool

import "log/slog"

// Stats describes a pool. It is exact while no callback is arriving, starting or ending,
// and close otherwise. It marshals as JSON, so expvar.Func can publish it, and it is a
// slog.LogValuer. Win32 has no counterpart.
//
// A limited pool counts its own callbacks, which its parent's Running includes and its
// other figures do not. A spawned task is counted once it has run or been cancelled.
type Stats struct {
	// Name is from WithName. A limited pool without one has its parent's.
	Name string
	// Workers are alive, or borrowed by a limited pool; Running counts those that are in a callback, and each Call.
	MinWorkers, MaxWorkers, Workers, Running int
	// These callbacks have been accepted, and have not started.
	QueuedHigh, QueuedNormal, QueuedLow int64
	// Submitted counts the accepted callbacks. At rest it is Completed plus Canceled.
	Submitted, Completed, Canceled uint64
	// Panicked counts among Completed. Rejected counts refusals with ErrQueueFull.
	Panicked, Rejected uint64
}

// Stats returns the pool's figures, in a time that grows with its workers and not with
// its queue. It works after Close. Win32 has no counterpart.
func (p *Pool) Stats() Stats { return Stats(p.core().Stats()) }

// LogValue returns the figures as a group of attributes.
func (s Stats) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("name", s.Name),
		slog.Int("min_workers", s.MinWorkers),
		slog.Int("max_workers", s.MaxWorkers),
		slog.Int("workers", s.Workers),
		slog.Int("running", s.Running),
		slog.Int64("queued_high", s.QueuedHigh),
		slog.Int64("queued_normal", s.QueuedNormal),
		slog.Int64("queued_low", s.QueuedLow),
		slog.Uint64("submitted", s.Submitted),
		slog.Uint64("completed", s.Completed),
		slog.Uint64("canceled", s.Canceled),
		slog.Uint64("panicked", s.Panicked),
		slog.Uint64("rejected", s.Rejected),
	)
}
