//go:build !unix

package ioop

import "os"

func access(*os.File) accessMode { return unknownAccess }

func blocks(any) bool { return false }
