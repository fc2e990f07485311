// Package bind turns a public environment into the core's.
package bind

import (
	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/sched"
)

// Env returns env in the core's types, with the default pool if it names none.
func Env(env environ.CallbackEnviron) *cleanup.Env {
	return new(convert(env)) // small enough to be inlined, which saves an allocation
}

func convert(env environ.CallbackEnviron) cleanup.Env {
	return cleanup.Env{
		Pool:     sched.OrDefault(sched.As[sched.Pool](env.Pool)),
		Level:    env.Priority,
		Group:    sched.As[cleanup.Group](env.CleanupGroup),
		OnCancel: env.OnCancel,
	}
}
