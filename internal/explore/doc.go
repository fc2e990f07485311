// Package explore runs the real code of the core under many interleavings:
//
//	go test -tags explore ./internal/...
//
// With that tag every operation of package xsync is a step, and the explorer lets one goroutine take
// steps at a time. A scenario runs in a synctest bubble, which tells the explorer when the goroutine has
// blocked, and lets time pass only when nothing else can happen. It fails if an assertion or a Check
// does, if it hangs, or if it leaves a goroutine behind.
//
// A failure prints its schedule, and the flags that replay it. For a longer hunt:
//
//	go test -tags explore ./internal/... -run Explore -args -explore.more 1 -explore.seed 7
//
// The explorer sees every order of atomic steps, which in Go are sequentially consistent. It does not see
// races on plain memory, which are the race detector's.
package explore
