package xsync

import "sync/atomic"

// Each method calls step, which does nothing in an ordinary build, and then its namesake in sync/atomic.

// Bool is an atomic.Bool.
type Bool struct{ v atomic.Bool }

func (x *Bool) Load() bool                      { step(); return x.v.Load() }
func (x *Bool) Store(v bool)                    { step(); x.v.Store(v) }
func (x *Bool) Swap(v bool) bool                { step(); return x.v.Swap(v) }
func (x *Bool) CompareAndSwap(old, v bool) bool { step(); return x.v.CompareAndSwap(old, v) }

// Int32 is an atomic.Int32.
type Int32 struct{ v atomic.Int32 }

func (x *Int32) Load() int32                      { step(); return x.v.Load() }
func (x *Int32) Store(v int32)                    { step(); x.v.Store(v) }
func (x *Int32) Add(n int32) int32                { step(); return x.v.Add(n) }
func (x *Int32) CompareAndSwap(old, v int32) bool { step(); return x.v.CompareAndSwap(old, v) }

// Int64 is an atomic.Int64.
type Int64 struct{ v atomic.Int64 }

func (x *Int64) Load() int64                      { step(); return x.v.Load() }
func (x *Int64) Store(v int64)                    { step(); x.v.Store(v) }
func (x *Int64) Add(n int64) int64                { step(); return x.v.Add(n) }
func (x *Int64) CompareAndSwap(old, v int64) bool { step(); return x.v.CompareAndSwap(old, v) }

// Uint32 is an atomic.Uint32.
type Uint32 struct{ v atomic.Uint32 }

func (x *Uint32) Load() uint32                      { step(); return x.v.Load() }
func (x *Uint32) Store(v uint32)                    { step(); x.v.Store(v) }
func (x *Uint32) Swap(v uint32) uint32              { step(); return x.v.Swap(v) }
func (x *Uint32) CompareAndSwap(old, v uint32) bool { step(); return x.v.CompareAndSwap(old, v) }

// Uint64 is an atomic.Uint64.
type Uint64 struct{ v atomic.Uint64 }

func (x *Uint64) Load() uint64                      { step(); return x.v.Load() }
func (x *Uint64) Store(v uint64)                    { step(); x.v.Store(v) }
func (x *Uint64) Swap(v uint64) uint64              { step(); return x.v.Swap(v) }
func (x *Uint64) Add(n uint64) uint64               { step(); return x.v.Add(n) }
func (x *Uint64) CompareAndSwap(old, v uint64) bool { step(); return x.v.CompareAndSwap(old, v) }
