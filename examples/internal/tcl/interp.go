//go:build tcl

// Package tcl is as much of a binding to Tcl as the examples need. It does
// nothing about threads: that is left to the pools.
package tcl

/*
#cgo pkg-config: tcl8.6
#include <stdlib.h>
#include <tcl.h>
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"
)

var initLibrary = sync.OnceFunc(func() { C.Tcl_FindExecutable(nil) })

// Interp is an interpreter. It belongs to the thread that created it.
type Interp struct{ c *C.Tcl_Interp }

// NewInterp creates an interpreter on the calling thread.
func NewInterp() *Interp {
	initLibrary()
	return &Interp{C.Tcl_CreateInterp()}
}

// Eval runs a script and returns its result.
func (in *Interp) Eval(script string) (string, error) {
	text := C.CString(script)
	defer C.free(unsafe.Pointer(text))
	code := C.Tcl_EvalEx(in.c, text, -1, C.TCL_EVAL_GLOBAL)
	result := C.GoString(C.Tcl_GetStringResult(in.c))
	if code != C.TCL_OK {
		return "", fmt.Errorf("tcl: %s", result)
	}
	return result, nil
}

// Delete frees the interpreter. On any thread but its own, Tcl aborts the process.
func (in *Interp) Delete() { C.Tcl_DeleteInterp(in.c) }

// FinalizeThread frees what Tcl keeps for the calling thread.
func FinalizeThread() { C.Tcl_FinalizeThread() }
