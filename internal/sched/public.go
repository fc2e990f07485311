package sched

import "unsafe"

// As converts between pointers to a type of the core and to the public struct whose only field that is. Such a struct
// hides the core's type from users, and Go has no conversion that lets the other public packages see through it.
func As[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }
