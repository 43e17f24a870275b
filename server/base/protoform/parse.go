package protoform

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/bothy/server/base/typed"
)

// The well-known types that are written as plain text instead of JSON.
const (
	Duration  protoreflect.FullName = "google.protobuf.Duration"
	Timestamp protoreflect.FullName = "google.protobuf.Timestamp"
)

// Holds reports whether the field, or each element of it, is a message of the named type.
func Holds(field protoreflect.FieldDescriptor, name protoreflect.FullName) bool {
	return field.Message() != nil && field.Message().FullName() == name
}

// TakesJSON reports whether the field, or each element of it, is written as JSON.
func TakesJSON(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && !field.IsMap() && !Holds(field, Duration) && !Holds(field, Timestamp)
}

// byteOrderMark comes along with text that is pasted from some Windows editors.
const byteOrderMark = "\uFEFF"

func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark)) }

// parse returns one value of the field's type. If that is a message, empty is a new one to fill.
func parse(field protoreflect.FieldDescriptor, empty protoreflect.Value, text string) (protoreflect.Value, error) {
	switch field.Kind() {
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(text), nil
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes([]byte(text)), nil
	}
	text = trim(text)
	switch field.Kind() {
	case protoreflect.BoolKind:
		return parseBool(text)
	case protoreflect.EnumKind:
		return parseEnum(field.Enum(), text)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return parseInteger[int32](text, math.MinInt32, math.MaxInt32)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return parseInteger[int64](text, math.MinInt64, math.MaxInt64)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return parseInteger[uint32](text, 0, math.MaxUint32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return parseInteger[uint64](text, 0, math.MaxUint64)
	case protoreflect.FloatKind:
		f, err := parseFloat(text, 32)
		return protoreflect.ValueOfFloat32(float32(f)), err
	case protoreflect.DoubleKind:
		f, err := parseFloat(text, 64)
		return protoreflect.ValueOfFloat64(f), err
	}
	switch field.Message().FullName() {
	case Duration:
		return parseDuration(text)
	case Timestamp:
		return parseTimestamp(text)
	}
	return parseJSON(empty, []byte(text))
}

func parseBool(text string) (protoreflect.Value, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "on", "1":
		return protoreflect.ValueOfBool(true), nil
	case "false", "f", "no", "off", "0":
		return protoreflect.ValueOfBool(false), nil
	}
	return protoreflect.Value{}, invalidf("Give true or false, or on or off")
}

// parseInteger reads the sign separately, so that one function covers both int64 and uint64.
func parseInteger[N int32 | int64 | uint32 | uint64](text string, lowest, highest N) (protoreflect.Value, error) {
	digits, negative := strings.CutPrefix(text, "-")
	limit := -uint64(lowest)
	if !negative {
		digits, limit = strings.TrimPrefix(text, "+"), uint64(highest)
	}
	magnitude, err := strconv.ParseUint(digits, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return protoreflect.Value{}, invalidf("Give a whole number in digits only, such as 1500")
	case err != nil, magnitude > limit:
		return protoreflect.Value{}, invalidf("Give a whole number from %d to %d", lowest, highest)
	case negative:
		return protoreflect.ValueOf(-N(magnitude)), nil
	}
	return protoreflect.ValueOf(N(magnitude)), nil
}

// parseFloat rejects NaN and infinity, which strconv accepts and no setting means.
func parseFloat(text string, bits int) (float64, error) {
	f, err := strconv.ParseFloat(text, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, invalidf("This number is too large. Give one closer to zero")
	case err != nil, math.IsNaN(f), math.IsInf(f, 0):
		return 0, invalidf("Give a number with a point for decimals and no other separator, such as 1500.25")
	}
	return f, nil
}

var toSnakeCase = strings.NewReplacer("-", "_", " ", "_")

func parseEnum(enum protoreflect.EnumDescriptor, text string) (protoreflect.Value, error) {
	name := protoreflect.Name(strings.ToUpper(toSnakeCase.Replace(text)))
	for _, prefix := range []protoreflect.Name{"", enumPrefix(enum)} {
		if value := enum.Values().ByName(prefix + name); value != nil {
			return protoreflect.ValueOfEnum(value.Number()), nil
		}
	}
	return protoreflect.Value{}, invalidf("Give one of: %s", strings.Join(Choices(enum), ", "))
}

// unspecified ends the name of an enum's zero value, by the convention that buf's linter enforces.
const unspecified = "UNSPECIFIED"

// enumPrefix returns what all names of the enum begin with, such as RATE_CLASS_.
func enumPrefix(enum protoreflect.EnumDescriptor) protoreflect.Name {
	if prefix, ok := strings.CutSuffix(string(enum.Values().Get(0).Name()), unspecified); ok {
		return protoreflect.Name(prefix)
	}
	return ""
}

// Choices returns the values of an enum as people type them: in lower case and without the prefix.
func Choices(enum protoreflect.EnumDescriptor) []string {
	var choices []string
	for i := range enum.Values().Len() {
		if name := strings.TrimPrefix(string(enum.Values().Get(i).Name()), string(enumPrefix(enum))); name != unspecified {
			choices = append(choices, strings.ToLower(name))
		}
	}
	return choices
}

func parseDuration(text string) (protoreflect.Value, error) {
	d, ok := typed.Duration(text)
	if !ok {
		return protoreflect.Value{}, invalidf("This is not a duration. Give a number and a unit, such as 15m, 12h or 30d")
	}
	return protoreflect.ValueOfMessage(durationpb.New(d).ProtoReflect()), nil
}

// parseTimestamp requires a zone, because only the caller can know the user's.
func parseTimestamp(text string) (protoreflect.Value, error) {
	t, err := time.Parse(time.RFC3339, text)
	timestamp := timestamppb.New(t)
	if err != nil || !timestamp.IsValid() {
		return protoreflect.Value{}, invalidf("Give a date and a time with its zone, such as 2027-01-31T09:00:00Z")
	}
	return protoreflect.ValueOfMessage(timestamp.ProtoReflect()), nil
}

func parseJSON(empty protoreflect.Value, data []byte) (protoreflect.Value, error) {
	if err := protojson.Unmarshal(data, empty.Message().Interface()); err != nil {
		return protoreflect.Value{}, invalidf("This JSON does not fit: %s", strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:")))
	}
	return empty, nil
}
