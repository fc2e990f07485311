package main

import (
	"fmt"
	"slices"
	"strings"
)

// A conditionSet has one bit for each condition.
type conditionSet uint

const (
	base conditionSet = 1 << iota
	oneProc
	twoProcs
	eightProcs
	busyCore
	reusing
	tenth
	tenfold

	otherSizes = tenth | tenfold
)

// A condition is a circumstance in which the rows are measured.
type condition struct {
	id            conditionSet
	name, heading string  // in the flag, and in the report
	procs         int     // GOMAXPROCS; 0 leaves it alone
	scale         float64 // multiplies each row's size
}

var allConditions = []condition{
	{base, "base", "Base", 0, 1},
	{oneProc, "procs1", "P=1", 1, 1},
	{twoProcs, "procs2", "P=2", 2, 1},
	{eightProcs, "procs8", "P=8", 8, 1},
	{busyCore, "busy", "Busy core", 0, 1},
	{reusing, "reuse", "One function reused", 0, 1},
	{tenth, "tenth", "Size ÷10", 0, 0.1},
	{tenfold, "tenfold", "Size ×10", 0, 10},
}

func conditionNames() string {
	var names []string
	for _, c := range allConditions {
		names = append(names, c.name)
	}
	return strings.Join(names, ", ")
}

// chooseConditions returns the named conditions in their usual order, base first.
func chooseConditions(list string) ([]condition, error) {
	if list == "all" {
		return allConditions, nil
	}
	var chosen conditionSet
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(allConditions, func(c condition) bool { return c.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no condition is called %q", name)
		}
		chosen |= allConditions[i].id
	}
	return slices.DeleteFunc(slices.Clone(allConditions), func(c condition) bool { return c.id&chosen == 0 }), nil
}
