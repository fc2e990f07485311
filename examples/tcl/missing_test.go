//go:build !(cgo && tcl)

package main

import (
	"testing"

	"github.com/threadpool/threadpool/examples/internal/proof"
)

func TestTcl(t *testing.T) { proof.Missing(t, proof.Tcl) }
