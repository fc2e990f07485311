package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/threadpool/threadpool/internal/testkit"
)

// lockedFile is a tree with one name that cannot be opened.
type lockedFile struct {
	tree fs.FS
	name string
}

func (l lockedFile) Open(name string) (fs.File, error) {
	if name == l.name {
		return nil, fs.ErrPermission
	}
	return l.tree.Open(name)
}

func TestHashesComeInOrderUpToTheFirstError(t *testing.T) {
	tree := fstest.MapFS{}
	var lines []string
	for i := range 500 {
		name, data := fmt.Sprintf("%d/%03d", i/100, i), make([]byte, i*7919%50_000)
		tree[name], lines = &fstest.MapFile{Data: data}, append(lines, fmt.Sprintf("%x  %s\n", sha256.Sum256(data), name))
	}
	for locked, want := range map[string]struct {
		lines int
		err   error
	}{"none": {500, nil}, "2/250": {250, fs.ErrPermission}, "3": {300, fs.ErrPermission}} {
		var out strings.Builder
		testkit.Is(t, hashTree(t.Context(), lockedFile{tree, locked}, &out), want.err)
		if out.String() != strings.Join(lines[:want.lines], "") {
			t.Errorf("with %s locked, the output is not the first %d hashes", locked, want.lines)
		}
	}
}
