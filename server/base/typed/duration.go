// Package typed reads what people type into the console, the command line and the configuration, so that all
// take the same.
package typed

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	aroundUnit = regexp.MustCompile(`[\s\p{Zs}]*(\pL+)[\s\p{Zs}]*`)
	withDays   = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)
	// maybeMonths matches 6M. Read as minutes, a retention of half a year would delete nearly everything.
	maybeMonths = regexp.MustCompile(`^[\d.]+M$`)
)

// Duration reads a duration as Go writes it, with whole days in front if need be: 90s, 1h30m, 30d, 1d 12h.
// It is never negative.
func Duration(text string) (_ time.Duration, ok bool) {
	text = aroundUnit.ReplaceAllString(strings.TrimSpace(text), "$1")
	if maybeMonths.MatchString(text) {
		return 0, false
	}
	text = strings.ToLower(text)
	if m := withDays.FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1]) // The pattern allows only a few digits.
		text = strconv.Itoa(24*days) + "h" + m[2]
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}

// FormatDuration writes what [Duration] reads, without the units that are zero at its end.
func FormatDuration(d time.Duration) string {
	if d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
