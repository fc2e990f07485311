//go:build !(cgo && egl)

package main

import (
	"testing"

	"github.com/threadpool/threadpool/examples/internal/proof"
)

func TestOpenGL(t *testing.T) { proof.Missing(t, proof.EGL) }
