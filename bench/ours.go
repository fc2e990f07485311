package main

import (
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
)

// ctx never ends: no load cancels anything.
var ctx = context.Background()

// openPool returns the environment of a new pool.
func openPool(l limit, opts ...pool.Option) (env environ.CallbackEnviron, closePool func()) {
	p := must(pool.New(append([]pool.Option{pool.WithMaxWorkers(l.workers())}, opts...)...))
	return environ.CallbackEnviron{Pool: p}, func() { check(p.Close()) }
}

// ourWay is a contender that submits to a new pool as bind says.
func ourWay(l limit, bind func(environ.CallbackEnviron, job) submitter, opts ...pool.Option) contender {
	return contender{ourName, func(int) executor {
		env, closePool := openPool(l, opts...)
		submit := func(fn func()) { check(env.Pool.Submit(fn)) }
		return executor{submit: submit, close: closePool, bind: func(j job) submitter { return bind(env, j) }}
	}}
}

// ourPool is a contender that uses Pool.Submit.
func ourPool(l limit, opts ...pool.Option) contender { return ourWay(l, bySubmit, opts...) }

func bySubmit(env environ.CallbackEnviron, j job) submitter {
	p, fn := env.Pool, j.plain()
	return func(int) { check(p.Submit(fn.next())) }
}
