package gateway

import (
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/bothy/gen/openapi"
)

func TestA405ListsTheAllowedMethods(t *testing.T) {
	g := New(Options{Logger: slog.New(slog.DiscardHandler)})
	public, err := g.Public(t.Context(), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	internal, err := g.Internal(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	check := func(handler http.Handler, path, want string) {
		t.Helper()
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodOptions, path, nil))
		if got := w.Header().Get("Allow"); w.Code != http.StatusMethodNotAllowed || got != want {
			t.Errorf("%s: got %d with Allow %q, want %q", path, w.Code, got, want)
		}
	}
	check(public, "/api/v1/spaces/", "GET, POST")
	check(public, "/api/v1/openapi.json", "GET")
	check(public, "/hooks/id/"+exampleToken, "POST")
	check(internal, "/api/v1/hooks/id", "POST")

	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(openapi.Document, &document); err != nil || len(document.Paths) == 0 {
		t.Fatalf("found %d paths: %v", len(document.Paths), err)
	}
	parameter := regexp.MustCompile(`\{\w+\}`)
	for path, operations := range document.Paths {
		check(public, parameter.ReplaceAllString(path, "id"), strings.ToUpper(strings.Join(slices.Sorted(maps.Keys(operations)), ", ")))
	}
}
