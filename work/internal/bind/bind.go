// Package bind turns a public environment into the dispatcher's.
package bind

import (
	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/dispatch"
)

// Task is Env for a call whose refusals resolve a task.
func Task(call string, env environ.CallbackEnviron) *dispatch.Env {
	e := Env(env)
	e.Call = call
	return e
}

// Env converts env.
func Env(env environ.CallbackEnviron) *dispatch.Env {
	return &dispatch.Env{
		Pool:     (*dispatch.Pool)(env.Pool),
		Level:    env.Priority,
		Group:    (*dispatch.Group)(env.CleanupGroup),
		OnCancel: env.OnCancel,
	}
}
