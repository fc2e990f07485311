//go:build !linux

package main

import "testing"

func TestNamespace(t *testing.T) { t.Skip("needs Linux") }
