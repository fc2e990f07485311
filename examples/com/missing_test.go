//go:build !windows

package main

import "testing"

func TestCOM(t *testing.T) { t.Skip("needs Windows, or Wine through scripts/test-windows") }
