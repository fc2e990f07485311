package model_test

import (
	"context"
	"slices"

	"github.com/threadpool/threadpool/environ"
)

type group struct {
	real   environ.CleanupGroup
	closed bool
}

// membership is a source's standing in its cleanup group.
type membership struct {
	joined   bool
	covered  bool // by a cancelling close
	released bool // by its own Close
	mayTell  bool // its OnCancel may have been called
	mustTell bool // and must have
}

// members returns those that have joined g, and have not ended.
func (w *world) members(g *group) []*source {
	return slices.DeleteFunc(slices.Clone(w.sources), func(s *source) bool {
		ended, untold := (s.done || s.shut) && !s.busy(), s.mayTell && !s.mustTell
		return s.group != g || !s.joined || ended && !untold
	})
}

func noneBusy(sources []*source) bool { return !slices.ContainsFunc(sources, (*source).busy) }

func (w *world) awaitGroup() {
	g := choose(w, "group", w.groups, nil)
	awaited := func(s *source) bool { return len(s.queue)+s.active > 0 || len(s.owed) > 0 && !s.reads }
	w.begin("CleanupGroup.Wait", g.real.Wait, until(func() bool { return !slices.ContainsFunc(w.members(g), awaited) }))
}

func (w *world) closeGroup() {
	g := choose(w, "group", w.groups, nil)
	members := w.members(g)
	how := choose(w, "close", []string{"for good", "draining", "cancelling", "cancelling"}, nil)
	cancel := how == "cancelling"
	c := w.begin("a "+how+" group close", func(ctx context.Context) error {
		if how == "for good" {
			return g.real.Close()
		}
		return g.real.CloseMembers(ctx, cancel)
	}, until(func() bool { return noneBusy(members) }))
	if how == "for good" {
		g.closed, c.cancel = true, nil
	}
	c.after = func(err error) {
		for _, s := range members {
			s.mustTell = s.mustTell || err == nil && s.mayTell && !s.released
		}
	}
	for _, s := range members {
		if cancel {
			s.covered = true
			s.cancelling++
			discarded := s.discard() > 0
			s.mayTell = s.mayTell || !s.released && (s.object != nil || discarded)
		}
		if s.object != nil {
			s.close()
		}
	}
}

func (w *world) checkOnCancel(s *source) {
	told := s.told.Load()
	if told > 1 || told == 1 && (!s.mayTell || s.busy()) || told == 0 && s.mustTell {
		w.t.Fatalf("%v has had %d calls of OnCancel; busy %t, %+v", s, told, s.busy(), s.membership)
	}
}
