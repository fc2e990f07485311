//go:build !unix

package ioop

import (
	"context"
	"os"
)

func access(*os.File) accessMode { return unknownAccess }

func blocks(*os.File) bool { return false }

const canAwaitInput = false

func awaitInput(context.Context, *os.File) {}
