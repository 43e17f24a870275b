package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const envPrefix = "BOTHY_"

// key is one setting, bound to its field. Its errors say what is wanted and never what was given:
// a password pasted under the wrong key must not reach the log.
type key struct {
	name, fallback, doc string
	// label names the type in the reference.
	label string
	// set parses one text into the field. setList, nil unless the field is a list, parses several.
	set     func(text string) error
	setList func(texts []string) error
	// check judges the field's present value.
	check func() error
}

// variable is the key's name in the environment.
func (k key) variable() string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(k.name, ".", "_"))
}

// section is the part of the name before the first dot.
func (k key) section() string {
	section, _, _ := strings.Cut(k.name, ".")
	return section
}

// one declares a key with a single value. An empty text stands for the default.
func one[T comparable](name string, field *T, of kind[T], fallback, doc string) key {
	var unset T
	return key{
		name: name, fallback: fallback, doc: doc, label: of.label,
		set: func(text string) (err error) {
			if text = cmp.Or(strings.TrimSpace(text), fallback); text == "" {
				*field = unset
				return nil
			}
			*field, err = of.read(text)
			return err
		},
		check: func() error {
			if fallback == "" && *field == unset {
				return nil
			}
			return of.check(*field)
		},
	}
}

// list declares a key with any number of distinct values. In one text, commas separate them.
func list[T comparable](name string, field *[]T, of kind[T], fallback, doc string) key {
	setList := func(texts []string) error {
		*field = nil
		for _, text := range texts {
			if text = strings.TrimSpace(text); text == "" {
				continue
			}
			value, err := of.read(text)
			if err != nil {
				return fmt.Errorf("entry %d %w", len(*field)+1, err)
			}
			*field = append(*field, value)
		}
		return nil
	}
	return key{
		name: name, fallback: fallback, doc: doc, label: "list of: " + of.label,
		set:     func(text string) error { return setList(strings.Split(text, ",")) },
		setList: setList,
		check: func() error {
			for i, value := range *field {
				if err := of.check(value); err != nil {
					return fmt.Errorf("entry %d %w", i+1, err)
				}
				if first := slices.Index(*field, value); first < i {
					return fmt.Errorf("entry %d repeats entry %d; remove one", i+1, first+1)
				}
			}
			return nil
		},
	}
}

// kind is a type of value.
type kind[T any] struct {
	label string
	// want completes "must be".
	want  string
	parse func(text string) (T, error)
	// valid, if set, narrows what the Go type allows.
	valid func(T) bool
	// choices are the only texts allowed, if there are any.
	choices []string
}

func (k kind[T]) read(text string) (T, error) {
	value, err := k.parse(text)
	if err != nil || k.check(value) != nil {
		return value, errors.New("must be " + k.want + suggest(text, k.choices))
	}
	return value, nil
}

func (k kind[T]) check(value T) error {
	if k.valid != nil && !k.valid(value) {
		return errors.New("must be " + k.want)
	}
	return nil
}
