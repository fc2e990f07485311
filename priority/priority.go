// Package priority defines the three levels at which a callback can be queued.
package priority

import (
	"fmt"
	"strings"

	"github.com/threadpool/threadpool/internal/errs"
)

// Level orders the callbacks queued on one pool: a free worker starts one of the
// highest level first. It pre-empts nothing, so it does not order how callbacks
// finish, and a low level can starve.
//
// It is Win32's TP_CALLBACK_PRIORITY, except that the zero value is Normal and a
// greater number is more urgent.
type Level int8

// The levels. Every call that takes a Level refuses other values with
// pool.ErrInvalid.
const (
	Low    Level = -1 // TP_CALLBACK_PRIORITY_LOW
	Normal Level = 0  // TP_CALLBACK_PRIORITY_NORMAL
	High   Level = 1  // TP_CALLBACK_PRIORITY_HIGH
)

var names = [...]string{"low", "normal", "high"}

// Parse returns the level named "low", "normal" or "high", in any letter case and
// with any space around it. Other text gives pool.ErrInvalid. Win32 has no counterpart.
func Parse(s string) (Level, error) { return parse("priority.Parse", s) }

func parse(call, s string) (Level, error) {
	for l := Low; l <= High; l++ {
		if strings.EqualFold(strings.TrimSpace(s), l.String()) {
			return l, nil
		}
	}
	return Normal, errs.In(call, errs.Invalid("%q is not low, normal or high", s))
}

// String returns "low", "normal" or "high", or the number if l is none of them.
func (l Level) String() string {
	if !l.valid() {
		return fmt.Sprintf("Level(%d)", int8(l))
	}
	return names[l-Low]
}

// MarshalText returns the level's name, or pool.ErrInvalid if it has none.
func (l Level) MarshalText() ([]byte, error) {
	if !l.valid() {
		return nil, errs.In("Level.MarshalText", errs.Invalid("priority %d", l))
	}
	return []byte(l.String()), nil
}

// UnmarshalText accepts what [Parse] does. After an error l is unchanged.
func (l *Level) UnmarshalText(text []byte) error {
	parsed, err := parse("Level.UnmarshalText", string(text))
	if err == nil {
		*l = parsed
	}
	return err
}

func (l Level) valid() bool { return Low <= l && l <= High }
