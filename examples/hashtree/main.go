// Hashtree prints the SHA-256 of each file below a directory, as sha256sum would, in the order of their names. It reads
// and hashes many at once, and stops at the first error.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log"
	"os"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work/task"
)

// window is how many files may be ahead of the output. It bounds memory and open files; the pool finds the concurrency.
const window = 64

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: hashtree directory")
	}
	if err := hashTree(context.Background(), os.DirFS(os.Args[1]), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func hashTree(ctx context.Context, tree fs.FS, out io.Writer) error {
	hash := func(_ context.Context, f file) (string, error) { return f.hash(tree) }
	for line, err := range task.Map(ctx, environ.CallbackEnviron{}, files(tree), window, hash) {
		if err == nil {
			_, err = io.WriteString(out, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A file is a regular one, or else a directory that could not be read.
type file struct {
	name string
	err  error
}

func files(tree fs.FS) iter.Seq[file] {
	return func(yield func(file) bool) {
		_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error { // it returns only what this does
			if (err != nil || entry.Type().IsRegular()) && !yield(file{name, err}) {
				return fs.SkipAll
			}
			return nil
		})
	}
}

func (f file) hash(tree fs.FS) (line string, err error) {
	if f.err != nil {
		return "", f.err
	}
	contents, err := tree.Open(f.name)
	if err != nil {
		return "", err
	}
	defer contents.Close() //nolint:errcheck // it was only read
	sum := sha256.New()
	_, err = io.Copy(sum, contents)
	return fmt.Sprintf("%x  %s\n", sum.Sum(nil), f.name), err
}
