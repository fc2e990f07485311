//go:build !unix

package ioop

import (
	"context"
	"os"
)

func access(*os.File) accessMode { return unknownAccess }

func blocks(*os.File) bool { return false }

func awaitInput(context.Context, *os.File) error { return nil }
