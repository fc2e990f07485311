// Package conformance compares this library with the Win32 thread pool. It holds
// only tests.
//
// A scenario is a short program, written against a driver, that leaves a
// transcript of what it saw. One driver is this library, on any system. The
// other is kernel32, on Windows or Wine. Both must leave the transcript that the
// scenario states, unless the table in differences_test.go gives another, with
// the reason. An entry of that table is checked as strictly as a scenario, so
// one that is no longer true fails the suite.
//
// The scenarios of kernel32only_windows_test.go cover calls that need no
// counterpart in Go. These have no scenario, because a test cannot bring them
// about or tell what they did: running out of memory or of 2^32-1 submissions,
// the machine going to sleep, a set call that takes back an expiry already under
// way, whether timers are batched, closing a handle that is being waited on,
// unmatched I/O starts, activation contexts, impersonation, and keeping a DLL
// loaded.
package conformance
