package excerpt

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWhichTitlesRepeatTheirSource(t *testing.T) {
	for _, c := range []struct {
		text, title string
		repeats     bool
	}{
		{"The password is EXAMPLE-hunter2", "The password is EXAMPLE-hunter2", true},
		{"**FIRING** Disk\\_full (1 alert)", "FIRING Disk_full (1 alert)", true},
		{"See [the log](https://example.com/a) of db2", "See the log of db2", true},
		{"A very long sentence", "a very lon…", true},
		{"re**boot**ing now", "rebooting now", true},
		{"数据库密码已泄露", "数据库密码", true},
		{"EXAMPLE-hunter2", "Re: EXAMPLE-hunter2?", true},
		{"🔥🔥", "🔥🔥", true},
		{"The password is EXAMPLE-hunter2", "Follow-up", false},
		{"Échec du job", "ÉCHEC", true},
		{"disk full", "Disk “full”", true},
		{"The backup job stops at night", "Ops", false},
		{"Following the upgrade", "Follow-up", false},
		{"a", "Database", false},
		{"db2 at 99%", "Disk full", false},
		{"Disk full", "🔥", false},
	} {
		if got := Repeats(c.title, c.text); got != c.repeats {
			t.Errorf("%q over %q: got %v", c.title, c.text, got)
		}
	}
}

func TestEveryExcerptRepeatsItsSource(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("abİß1 *_\n.é数🔥")
	for range 5000 {
		text := make([]rune, 1+random.IntN(40))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		excerpt := strings.TrimSpace(string(text[:1+random.IntN(len(text))]))
		if !Repeats(excerpt, string(text)) {
			t.Fatalf("%q is not found in %q", excerpt, string(text))
		}
	}
}
