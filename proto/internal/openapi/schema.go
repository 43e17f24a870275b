package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"buf.build/go/protovalidate"
	"github.com/getkin/kin-openapi/openapi3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// finishMessage gives the members of a draft their snake_case names and their rules, and says which are
// required. A message that a caller can send is closed.
func finishMessage(s *openapi3.Schema, message protoreflect.MessageDescriptor, inRequest bool) {
	members := openapi3.Schemas{}
	s.Required = nil
	for i, fields := 0, message.Fields(); i < fields.Len(); i++ {
		field := fields.Get(i)
		name := string(field.Name())
		member := s.Properties[field.JSONName()]
		if member == nil {
			member = s.Properties[name]
		}
		if member == nil { // It is a parameter of the path.
			continue
		}
		members[name] = member
		finishField(member.Value, field)
		// An answer has every field that is not `optional`, even if it is empty.
		if inRequest && mustBeSent(field) || !inRequest && field.ContainingOneof() == nil {
			s.Required = append(s.Required, name)
		}
	}
	s.Properties = members
	if inRequest {
		s.WithoutAdditionalProperties()
	}
}

// mustBeSent asks the validator itself, because many rules besides `required` refuse an empty value.
func mustBeSent(field protoreflect.FieldDescriptor) bool {
	invalid, ok := protovalidate.Validate(dynamicpb.NewMessage(field.ContainingMessage())).(*protovalidate.ValidationError) //nolint:errorlint // It is not wrapped.
	return ok && slices.ContainsFunc(invalid.Violations, func(v *protovalidate.Violation) bool { return v.FieldDescriptor == field })
}

// finishField adds the rules of a field to its schema, which is nil for a reference to a message.
func finishField(s *openapi3.Schema, field protoreflect.FieldDescriptor) {
	if s == nil {
		return
	}
	switch {
	case field.Kind() == protoreflect.Int64Kind:
		s.Pattern = `^\d+$`
	case field.Message() != nil && field.Message().FullName() == "google.protobuf.Duration":
		s.Pattern = `^\d+(\.\d+)?s$`
	}
	addRules(s, rulesOf(field))
}

func rulesOf(field protoreflect.FieldDescriptor) *validate.FieldRules {
	rules, _ := proto.GetExtension(field.Options(), validate.E_Field).(*validate.FieldRules)
	return rules
}

func addRules(s *openapi3.Schema, rules *validate.FieldRules) {
	if rules.GetRequired() && s.Type.Is(openapi3.TypeString) && s.Format == "" {
		s.MinLength = 1
	}
	if r := rules.GetString(); r != nil {
		addStringRules(s, r)
	}
	if r := rules.GetInt32(); r.HasGte() {
		s.WithMin(float64(r.GetGte()))
	}
	if r := rules.GetInt32(); r.HasLte() {
		s.WithMax(float64(r.GetLte()))
	}
	// JSON Schema has no bounds for numbers that travel as strings.
	if r := rules.GetInt64(); r.GetGte() > 0 {
		describe(s, "At least %d.", r.GetGte())
	}
	if r := rules.GetDuration(); r.HasLte() {
		describe(s, "At most `%ds`.", r.GetLte().GetSeconds())
	}
	if r := rules.GetRepeated(); r != nil {
		s.MinItems, s.MaxItems, s.UniqueItems = r.GetMinItems(), r.MaxItems, r.GetUnique()
		if r.HasItems() {
			addRules(s.Items.Value, r.GetItems())
		}
	}
}

// The two forms of a rule in rules.proto that JSON Schema can say too.
var (
	celMatches = regexp.MustCompile(`^!rule \|\| this\.matches\('(.+)'\)$`)
	celIn      = regexp.MustCompile(`^!rule \|\| this in \['(.+)'\]$`)
)

func addStringRules(s *openapi3.Schema, r *validate.StringRules) {
	s.MinLength, s.MaxLength, s.Enum = max(s.MinLength, r.GetMinLen()), r.MaxLen, enum(r.GetIn())
	if r.GetUuid() {
		s.Format = "uuid"
	}
	proto.RangeExtensions(r, func(rule protoreflect.ExtensionType, _ any) bool {
		predefined, _ := proto.GetExtension(rule.TypeDescriptor().Options(), validate.E_Predefined).(*validate.PredefinedRules)
		for _, cel := range predefined.GetCel() {
			if m := celMatches.FindStringSubmatch(cel.GetExpression()); m != nil {
				s.Pattern = m[1]
			} else if m := celIn.FindStringSubmatch(cel.GetExpression()); m != nil {
				s.Enum = enum(strings.Split(m[1], "', '"))
			} else {
				describe(s, "It %s.", cel.GetMessage())
			}
		}
		return true
	})
}

func describe(s *openapi3.Schema, format string, value any) {
	s.Description = strings.TrimSpace(s.Description + " " + fmt.Sprintf(format, value))
}

func enum[S ~string](words []S) []any {
	var values []any
	for _, word := range words {
		values = append(values, word)
	}
	return values
}

func schemaRef(name string) *openapi3.SchemaRef {
	return &openapi3.SchemaRef{Ref: "#/components/schemas/" + name}
}

// narrowed returns a named schema with one member held to some values.
func narrowed[S ~string](name, member string, values ...S) *openapi3.SchemaRef {
	narrowing := &openapi3.Schema{Properties: openapi3.Schemas{member: {Value: &openapi3.Schema{Enum: enum(values)}}}}
	return &openapi3.SchemaRef{Value: &openapi3.Schema{AllOf: openapi3.SchemaRefs{schemaRef(name), {Value: narrowing}}}}
}
