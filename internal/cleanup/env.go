package cleanup

import (
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/priority"
)

// Env says where and how callbacks run, and in which group.
type Env struct {
	Pool     *sched.Pool
	Level    priority.Level
	Group    *Group // may be nil
	OnCancel func()
}

// Queue returns the queue that the callbacks join, or the error that any use of e would give.
func (e *Env) Queue() (*sched.Queue, error) { return e.Pool.Queue(e.Level) }
