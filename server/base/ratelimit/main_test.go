package ratelimit

import (
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBadURLIsNotRepeated(t *testing.T) {
	_, err := New(Options{RedisURL: "redis://:EXAMPLE%zz@cache.example.com"})
	if err == nil || strings.Contains(err.Error(), "EXAMPLE") {
		t.Errorf("got %v", err)
	}
}
