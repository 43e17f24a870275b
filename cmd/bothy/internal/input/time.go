package input

import (
	"time"

	"example.com/bothy/server/base/typed"
)

// Duration is [typed.Duration] with an error that says what to write.
func Duration(text string) (time.Duration, error) {
	d, ok := typed.Duration(text)
	if !ok {
		return 0, Invalidf("%q is not a duration. Write it like 90s, 15m, 12h or 30d.", text)
	}
	return d, nil
}

// Direction says whether a duration counts back or forward from now.
type Direction time.Duration

// The two directions.
const (
	Ago   Direction = -1
	Ahead Direction = 1
)

// Time parses a time, which is local unless it has a zone, or a duration from now.
func Time(text string, from Direction) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	d, err := Duration(text)
	if err != nil {
		return time.Time{}, Invalidf("%q is not a time. Write it like 2027-01-31, 2027-01-31T09:00:00Z, or as a duration like 12h or 30d.", text)
	}
	return time.Now().Add(d * time.Duration(from)), nil
}
