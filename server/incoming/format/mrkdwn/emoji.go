package mrkdwn

import (
	"cmp"
	"strings"
)

// emoji holds the short names that monitoring and build tools use most. Others stay as written.
var emoji = map[string]string{
	"+1": "👍", "-1": "👎", "bell": "🔔", "boom": "💥", "bug": "🐛", "construction": "🚧",
	"exclamation": "❗", "eyes": "👀", "fire": "🔥", "gear": "⚙️", "heavy_check_mark": "✔️",
	"hourglass": "⌛", "information_source": "ℹ️", "large_blue_circle": "🔵", "large_green_circle": "🟢",
	"large_orange_circle": "🟠", "large_yellow_circle": "🟡", "lock": "🔒", "mag": "🔍", "memo": "📝",
	"no_bell": "🔕", "no_entry": "⛔", "package": "📦", "question": "❓", "red_circle": "🔴",
	"robot_face": "🤖", "rocket": "🚀", "rotating_light": "🚨", "skull": "💀", "sparkles": "✨",
	"tada": "🎉", "thumbsdown": "👎", "thumbsup": "👍", "warning": "⚠️", "wave": "👋",
	"white_check_mark": "✅", "wrench": "🔧", "x": "❌", "zap": "⚡",
}

const longestEmojiName = len("large_orange_circle")

// Emoji gives the symbol for a short name, or else the name between colons.
func Emoji(name string) string { return cmp.Or(emoji[name], ":"+name+":") }

// cutEmoji reads a known ":name:" at the start of s. The size is zero if there is none.
func cutEmoji(s string) (symbol string, size int) {
	name, _, closed := strings.Cut(s[1:min(len(s), longestEmojiName+2)], ":")
	if symbol, known := emoji[name]; known && closed {
		return symbol, len(name) + 2
	}
	return "", 0
}

// withEmoji replaces the short names that stand as words of their own.
func withEmoji(s string) string {
	var b strings.Builder
	for word := range strings.SplitAfterSeq(s, " ") {
		if strings.HasPrefix(word, ":") {
			symbol, size := cutEmoji(word)
			word = symbol + word[size:]
		}
		b.WriteString(word)
	}
	return b.String()
}

// Plain gives the text that s stands for where only entities and emoji are read.
func (d Dialect) Plain(s string) string { return withEmoji(d.Decode(s)) }
