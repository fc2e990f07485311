//go:build !windows

package main

import "testing"

func TestPipes(t *testing.T) { t.Skip("needs Windows, or Wine through scripts/test-windows") }
