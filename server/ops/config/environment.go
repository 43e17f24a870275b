package config

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// clientVariables belong to the command-line client but look like part of a section.
var clientVariables = []string{"BOTHY_WEBHOOK_URL"}

// environment maps variables to their values.
type environment map[string]string

func readEnvironment(environ []string) environment {
	env := make(environment, len(environ))
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// values returns what the environment sets, by key.
func (e environment) values(keys []key) map[string]any {
	values := map[string]any{}
	for _, k := range keys {
		if value, ok := e[k.variable()]; ok {
			values[k.name] = value
		}
	}
	return values
}

// strangers reports the variables that look like a setting but are none. Those that refs name hold
// a key and may be called anything.
func (e environment) strangers(keys []key, refs ...string) []error {
	known := make([]string, len(keys))
	for i, k := range keys {
		known[i] = k.variable()
	}
	var mistakes []error
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if slices.Contains(known, name) || slices.Contains(clientVariables, name) || slices.Contains(refs, "env:"+name) {
			continue
		}
		if slices.ContainsFunc(known, func(variable string) bool { return resembles(name, variable) }) {
			mistakes = append(mistakes, errors.New(unknown("variable", name, known)))
		}
	}
	return mistakes
}

// resembles reports whether name is in the section of variable, or differs from it only in
// underscores or case.
func resembles(name, variable string) bool {
	section, _, _ := strings.Cut(strings.TrimPrefix(variable, envPrefix), "_")
	return strings.HasPrefix(name, envPrefix+section+"_") ||
		strings.EqualFold(strings.ReplaceAll(name, "_", ""), strings.ReplaceAll(variable, "_", ""))
}
