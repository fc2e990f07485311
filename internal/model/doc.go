// Package model has only tests. They make random sequences of public calls, on every kind of
// pool and object, and compare the library with a small sequential model after each call.
//
// Every callback blocks until the test ends it, and the test lets the synctest bubble settle
// after each step, so the model needs no concurrency. Where the library may choose which
// callback starts, the model accepts any choice that keeps the promises.
//
// The seed is fixed. For a longer hunt with a fresh one:
//
//	go test ./internal/model -rapid.seed 0 -rapid.checks 10000
package model
