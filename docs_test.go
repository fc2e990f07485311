package threadpool_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
)

// files returns the contents of the repository's files that have the extension.
func files(t *testing.T, ext string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ext {
			return err
		}
		text, err := os.ReadFile(name)
		found[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat("examples"); err != nil {
		t.Skip("the docs refer to the nested modules, which a downloaded module leaves out")
	}
	return found
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// A snippet that is an excerpt of a Go file is compiled with that file.
func TestEverySnippetInTheDocsIsCompiled(t *testing.T) {
	var sources []string
	for _, text := range files(t, ".go") {
		sources = append(sources, squeeze(text))
	}
	snippet, seen := regexp.MustCompile("(?s)```go\n(.*?)```"), 0
	for name, text := range files(t, ".md") {
		for _, match := range snippet.FindAllStringSubmatch(text, -1) {
			seen++
			if !slices.ContainsFunc(sources, func(s string) bool { return strings.Contains(s, squeeze(match[1])) }) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", name, match[1])
			}
		}
	}
	if seen == 0 {
		t.Error("found no snippets")
	}
}

func TestEveryLinkInTheDocsLeadsToAFile(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]+)[)#]`)
	for name, text := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(path.Join(path.Dir(name), match[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestGoDocShowsNoInternalType(t *testing.T) {
	testkit.MayFork(t)
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("there is no go command")
	}
	internal, err := os.ReadDir("internal")
	testkit.OK(t, err)
	for _, pkg := range []string{"environ", "pool", "serialpool", "work", "work/netio", "work/overlapped", "work/task", "work/throttle", "work/waitable"} {
		out, err := exec.CommandContext(t.Context(), "go", "doc", "-all", "./"+pkg).Output()
		testkit.OK(t, err)
		for _, dir := range internal {
			if found := regexp.MustCompile(`(?m)^(type|func|\t\w+ +[^= ]).*\b` + dir.Name() + `\.[A-Z].*`).Find(out); found != nil {
				t.Errorf("package %s shows: %s", pkg, found)
			}
		}
	}
}
