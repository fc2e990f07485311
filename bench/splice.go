package main

import (
	"fmt"
	"os"
	"regexp"
)

const (
	beginMark = "<!-- bench:begin -->"
	endMark   = "<!-- bench:end -->"
)

var markedDoc = regexp.MustCompile(`(?ms)\A(.*?^` + beginMark + `\r?\n).*?^(` + endMark + `\r?$.*)\z`)

// splitDoc returns a file's text up to and from its marks, which are included.
func splitDoc(path string) (head, tail string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	parts := markedDoc.FindStringSubmatch(string(text))
	if parts == nil {
		return "", "", fmt.Errorf("%s needs a line %s, and after it a line %s", path, beginMark, endMark)
	}
	return parts[1], parts[2], nil
}

// updateDoc replaces what is between a file's marks. Blank lines set the text off
// from them, as Markdown needs.
func updateDoc(path, text string) error {
	head, tail, err := splitDoc(path)
	if err != nil {
		return err
	}
	return writeText(path, head+"\n"+text+"\n"+tail)
}

func writeText(path, text string) error { return os.WriteFile(path, []byte(text), 0o644) }
