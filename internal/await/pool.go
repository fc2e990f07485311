package await

import (
	"context"

	"github.com/threadpool/threadpool/internal/sched"
)

// Idle blocks until p has nothing queued or running.
func Idle(ctx context.Context, call string, p *sched.Pool) error {
	if err := p.Valid(); err != nil {
		return err
	}
	wait := Wait{Call: call, Pool: p, Target: idle{p}, Signal: p.Changed()}
	return wait.Run(ctx)
}

type idle struct{ *sched.Pool }

func (p idle) Done() bool  { return p.Idle() }
func (p idle) Needs() Need { return Need{Queued: !p.Empty(), Running: true} }

// Covers is true of the pool's callbacks, and of a hook that runs between two of them under the worker's permit.
func (p idle) Covers(f *sched.Frame) bool {
	return f.RunsOn(p.Pool) || f.Pool() == p.Pool && f.Worker().HasPermit()
}
