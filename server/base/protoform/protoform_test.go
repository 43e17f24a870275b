package protoform_test

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"cel.dev/expr/conformance/proto3"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/protoform"
	"example.com/bothy/server/base/typed"
)

// allTypes, from CEL's conformance suite, has a field of every kind, singular, repeated and in maps.
type allTypes = proto3.TestAllTypes

var allFields = (&allTypes{}).ProtoReflect().Descriptor().Fields()

// accepted gives the expected message in protobuf's text format.
var accepted = []struct{ path, text, want string }{
	{"single_int32", "-2147483648", "single_int32: -2147483648"},
	{"single_sint32", " +7\r\n", "single_sint32: 7"},
	{"single_sfixed32", "010", "single_sfixed32: 10"},
	{"single_int64", "9223372036854775807", "single_int64: 9223372036854775807"},
	{"single_sint64", "-9223372036854775808", "single_sint64: -9223372036854775808"},
	{"single_sfixed64", "\uFEFF12\u00a0", "single_sfixed64: 12"},
	{"single_uint32", "4294967295", "single_uint32: 4294967295"},
	{"single_fixed32", "+1", "single_fixed32: 1"},
	{"single_uint64", "18446744073709551615", "single_uint64: 18446744073709551615"},
	{"single_fixed64", "2", "single_fixed64: 2"},
	{"single_float", ".5", "single_float: 0.5"},
	{"single_double", "-1.5E3", "single_double: -1500"},
	{"single_bool", " Yes", "single_bool: true"},
	{"optional_bool", "OFF", "optional_bool: false"},
	{"single_string", " a, b\n", `single_string: " a, b\n"`},
	{"optional_string", "", `optional_string: ""`},
	{"single_bytes", "\xff\x00 ", `single_bytes: "\xff\x00 "`},
	{"standalone_enum", "bar", "standalone_enum: BAR"},
	{"single_nested_enum", "FOO", "single_nested_enum: FOO"},
	{"single_duration", "1d 12h", "single_duration {seconds: 129600}"},
	{"single_duration", "0", "single_duration {}"},
	{"single_timestamp", "1970-01-01T01:00:01.5+01:00", "single_timestamp {seconds: 1 nanos: 500000000}"},
	{"single_int32_wrapper", "0", "single_int32_wrapper {}"},
	{"single_struct", `{"a": true}`, `single_struct {fields {key: "a" value {bool_value: true}}}`},
	{"standalone_message", "\uFEFF{\r\n\"bb\": 1}\r\n", "standalone_message {bb: 1}"},
	{"standalone_message.bb", "1", "standalone_message {bb: 1}"},
	{"repeated_string", "[a, b]", `repeated_string: "[a, b]"`},
	{"repeated_uint32", "3", "repeated_uint32: 3"},
	{"repeated_nested_enum", "baz", "repeated_nested_enum: BAZ"},
	{"repeated_duration", "5m", "repeated_duration {seconds: 300}"},
	{"repeated_nested_message", `{"bb": 1}`, "repeated_nested_message {bb: 1}"},
	{"repeated_nested_message", ` [{"bb": 1}, {}]`, "repeated_nested_message [{bb: 1}, {}]"},
	{"map_string_string", "\uFEFF# ours\r\nteam = a=b: c\r\n\r\nx-empty=", `map_string_string [{key: "team" value: "a=b: c"}, {key: "x-empty"}]`},
	{"map_int32_bool", "-1=on", "map_int32_bool {key: -1 value: true}"},
	{"map_bool_enum", "no=bar", "map_bool_enum {key: false value: BAR}"},
	{"map_string_duration", "page=1m", `map_string_duration {key: "page" value {seconds: 60}}`},
	{"map_uint64_message", `1={"bb": 2}`, "map_uint64_message {key: 1 value {bb: 2}}"},
}

func TestEveryKindAsPeopleTypeIt(t *testing.T) {
	for _, c := range accepted {
		got, want := &allTypes{}, &allTypes{}
		if err := prototext.Unmarshal([]byte(c.want), want); err != nil {
			t.Fatal(err)
		}
		if err := protoform.Set(got, c.path, c.text); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s=%q: got {%v} and %v, want {%v}", c.path, c.text, got, err, want)
		}
	}
}

var rejected = []struct{ path, text, says string }{
	{"single_int32", "2147483648", "from -2147483648 to 2147483647"},
	{"single_sint32", "-2147483649", "from -2147483648 to 2147483647"},
	{"single_int64", "9223372036854775808", "to 9223372036854775807"},
	{"single_uint32", "-1", "from 0 to 4294967295"},
	{"single_uint64", "18446744073709551616", "from 0 to 18446744073709551615"},
	{"single_int32", "", "digits only"},
	{"single_int32", "1,000", "digits only"},
	{"single_int32", "1.000", "digits only"},
	{"single_int32", "1 000", "digits only"},
	{"single_int32", "0x10", "digits only"},
	{"single_int32", "-+1", "digits only"},
	{"single_float", "1e39", "too large"},
	{"single_double", "1,5", "a point for decimals"},
	{"single_double", "NaN", "Give a number"},
	{"single_double", "-inf", "Give a number"},
	{"single_bool", "", "true or false"},
	{"single_string", "caf\xe9", "UTF-8"},
	{"standalone_enum", "1", "foo, bar, baz"},
	{"single_duration", "30", "a number and a unit"},
	{"single_duration", "", "a number and a unit"},
	{"single_timestamp", "2027-01-31 09:00", "with its zone"},
	{"single_timestamp", "0000-01-01T00:00:00Z", "with its zone"},
	{"standalone_message", "{\n\"cc\": 1}", `(line 2:1): unknown field "cc"`},
	{"standalone_message.bb", "one", "whole number"},
	{"repeated_int32", "1,2", "digits only"},
	{"repeated_nested_message", `[{}, {"bb": true}]`, "item 2: This JSON does not fit"},
	{"repeated_nested_message", `[{},]`, "not a JSON array"},
	{"map_string_string", "a=1\nAuthorization: EXAMPLE", "line 2: Write an entry as key=value"},
	{"map_string_string", "=EXAMPLE", "key=value"},
	{"map_int32_string", "1=a\n01=EXAMPLE", "line 2: This key was given before"},
	{"map_int32_string", "one=EXAMPLE", "The key is not valid. Give a whole number"},
	{"map_string_int32", "a=EXAMPLE", "line 1: Give a whole number"},
	{"", "1", "no such field"},
	{"singleInt32", "1", "no such field"},
	{"single_string.x", "1", "no such field"},
	{"standalone_message.", "1", "no such field"},
	{"single_duration.seconds", "1", "no such field"},
	{"repeated_nested_message.bb", "1", "no such field"},
	{"map_string_string.key", "1", "no such field"},
}

func TestAnErrorNamesTheFieldAndTheFix(t *testing.T) {
	for _, c := range rejected {
		f := fault.From(protoform.Set(&allTypes{}, c.path, c.text))
		if f.Code != fault.ValidationFailed || f.Fields[0].Pointer != protoform.Pointer(c.path) ||
			!strings.Contains(f.Detail, c.says) || strings.Contains(f.Detail, "EXAMPLE") {
			t.Errorf("%s=%q: got %v, want %q", c.path, c.text, f, c.says)
		}
	}
}

func TestSettingAgain(t *testing.T) {
	got := &allTypes{}
	for _, pair := range [][2]string{
		{"single_int32", "1"}, {"single_int32", "2"}, {"repeated_int32", "1"}, {"repeated_int32", "2"},
		{"map_string_int32", "a=1"}, {"map_string_int32", "b=2"}, {"single_nested_enum", "bar"}, {"single_nested_enum", "baz"},
	} {
		if err := protoform.Set(got, pair[0], pair[1]); err != nil {
			t.Fatal(err)
		}
	}
	if err := protoform.Set(got, "single_nested_message.bb", "1"); !strings.Contains(fmt.Sprint(err), "either single_nested_enum or single_nested_message") {
		t.Errorf("a second member of a oneof: %v", err)
	}
	want := &allTypes{
		SingleInt32: 2, RepeatedInt32: []int32{1, 2}, MapStringInt32: map[string]int32{"a": 1, "b": 2},
		NestedType: &proto3.TestAllTypes_SingleNestedEnum{SingleNestedEnum: proto3.TestAllTypes_BAZ},
	}
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHeadersHaveTheirOwnSyntax(t *testing.T) {
	request := &bothyv1.CreateWebhookSubscriptionRequest{}
	if err := protoform.Set(request, "headers", "\uFEFFx-team: a=b\r\n"); err != nil || request.GetHeaders()["X-Team"] != "a=b" {
		t.Errorf("got %v and %v", request.GetHeaders(), err)
	}
	if err := protoform.Set(request, "headers", "a=b"); !strings.Contains(fmt.Sprint(err), "/headers: line 1: write a header as Name: value") {
		t.Errorf("got %v", err)
	}
}

func TestAnEnumNeedsNoPrefix(t *testing.T) {
	for _, text := range []string{"webhook_in", "Webhook In", "webhook-in", "RATE_CLASS_WEBHOOK_IN"} {
		policy := &bothyv1.Policy{}
		if err := protoform.Set(policy, "rate", text); err != nil || policy.GetRate() != bothyv1.RateClass_RATE_CLASS_WEBHOOK_IN {
			t.Errorf("%q: got %v and %v", text, policy.GetRate(), err)
		}
	}
	if got, want := protoform.Choices(bothyv1.Credential(0).Descriptor()), []string{"none", "token", "webhook"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPathHasALimitedDepth(t *testing.T) {
	m := &proto3.NestedTestAllTypes{}
	if err := protoform.Set(m, "child.child.payload.single_int32", "1"); err != nil || m.GetChild().GetChild().GetPayload().GetSingleInt32() != 1 {
		t.Errorf("got %v and %v", m, err)
	}
	if field := protoform.Lookup(m.ProtoReflect().Descriptor(), strings.Repeat("child.", 100_000)+"payload"); field != nil {
		t.Errorf("found %v", field.FullName())
	}
}

func TestAnIntegerIsExactOrOutOfRange(t *testing.T) {
	ranges := map[protoreflect.Name][2]*big.Int{
		"single_int32":  {big.NewInt(math.MinInt32), big.NewInt(math.MaxInt32)},
		"single_int64":  {big.NewInt(math.MinInt64), big.NewInt(math.MaxInt64)},
		"single_uint32": {new(big.Int), big.NewInt(math.MaxUint32)},
		"single_uint64": {new(big.Int), new(big.Int).SetUint64(math.MaxUint64)},
	}
	rapid.Check(t, func(t *rapid.T) {
		n := big.NewInt(rapid.Int64Range(-1, 1).Draw(t, "sign"))
		n.Lsh(n, rapid.SampledFrom([]uint{8, 31, 32, 63, 64, 70}).Draw(t, "bits")).Add(n, big.NewInt(rapid.Int64Range(-2, 2).Draw(t, "offset")))
		for name, limits := range ranges {
			m := &allTypes{}
			err := protoform.Set(m, string(name), n.String())
			got, fits := m.ProtoReflect().Get(allFields.ByName(name)).String(), n.Cmp(limits[0]) >= 0 && n.Cmp(limits[1]) <= 0
			if fits != (err == nil) || fits && got != n.String() {
				t.Fatalf("%s=%v: got %s and %v", name, n, got, err)
			}
		}
	})
}

func TestWhatIsPrintedIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		duration := time.Duration(rapid.Int64Range(0, int64(36500*24*time.Hour)).Draw(t, "duration"))
		at := time.Unix(0, rapid.Int64().Draw(t, "time")).In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "zone")))
		key := rapid.Uint64().Draw(t, "key")
		want := &allTypes{
			SingleFloat: rapid.Float32().Draw(t, "float"), SingleDouble: rapid.Float64().Draw(t, "double"),
			SingleBytes: rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"), OptionalBool: new(rapid.Bool().Draw(t, "bool")),
			SingleDuration: durationpb.New(duration), SingleTimestamp: timestamppb.New(at),
			RepeatedString: []string{rapid.String().Draw(t, "string")}, MapUint64Int64: map[uint64]int64{key: rapid.Int64().Draw(t, "value")},
			StandaloneEnum: proto3.TestAllTypes_NestedEnum(rapid.Int32Range(0, 2).Draw(t, "enum")),
		}
		got := &allTypes{}
		for path, text := range map[string]string{
			"single_float": fmt.Sprint(want.GetSingleFloat()), "single_double": fmt.Sprint(want.GetSingleDouble()),
			"single_bytes": string(want.GetSingleBytes()), "optional_bool": fmt.Sprint(want.GetOptionalBool()),
			"single_duration": typed.FormatDuration(duration), "single_timestamp": at.Format(time.RFC3339Nano),
			"repeated_string": want.GetRepeatedString()[0], "map_uint64_int64": fmt.Sprint(key, "=", want.GetMapUint64Int64()[key]),
			"standalone_enum": want.GetStandaloneEnum().String(),
		} {
			if err := protoform.Set(got, path, text); err != nil {
				t.Fatalf("%q: %v", text, err)
			}
		}
		if !proto.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// checkSet fails unless the result is a message that can be sent, or an error that can be shown.
func checkSet(t *testing.T, path, text string) {
	m := &allTypes{}
	if err := protoform.Set(m, path, text); err != nil {
		if f := fault.From(err); f.Code != fault.ValidationFailed || !utf8.ValidString(f.Fields[0].Detail) {
			t.Errorf("%s=%q: %q", path, text, err)
		}
		return
	}
	if _, err := proto.Marshal(m); err != nil {
		t.Errorf("%s=%q: %v", path, text, err)
	}
}

func TestEveryFieldSurvivesEveryText(t *testing.T) {
	texts := []string{"null", "[null]", "1=1", "1={}", "\xff=\xff"}
	for _, c := range accepted {
		texts = append(texts, c.text)
	}
	for i := range allFields.Len() {
		for _, text := range texts {
			checkSet(t, string(allFields.Get(i).Name()), text)
		}
	}
}

func FuzzSet(f *testing.F) {
	for _, c := range accepted {
		f.Add(uint16(0), c.path, c.text)
	}
	for _, c := range rejected {
		f.Add(uint16(0), c.path, c.text)
	}
	f.Fuzz(func(t *testing.T, field uint16, path, text string) {
		checkSet(t, path, text)
		checkSet(t, string(allFields.Get(int(field)%allFields.Len()).Name()), text)
	})
}
