//go:build !windows

package ioop

import "context"

func (*Handle) openDevice(any) error { return nil }

func (f *file) transfer(_ context.Context, op Op) (int, error) { return transfer(f.File, op) }
