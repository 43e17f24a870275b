package intercept

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/fault/rpcerr"
)

func TestTheOrderOfTheChain(t *testing.T) {
	for want, steps := range map[string][]step{
		"telemetry, errors, stream, hash memo, rights, token, rate limit, maintenance, body, validation, authorize, caller limit, idempotency": new(Chain).apiSteps(),
		"telemetry, errors, refusal list, rights, rate limit, token, maintenance, body, parse, authorize":                                      new(Chain).webhookSteps(),
	} {
		var names []string
		for _, s := range steps {
			names = append(names, s.name)
		}
		if got := strings.Join(names, ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// loadChanged loads GetSpace with a policy that change has had its way with.
func loadChanged(t *testing.T, change func(*descriptorpb.MethodOptions, *bothyv1.Policy)) error {
	source := protodesc.ToFileDescriptorProto(bothyv1.File_bothy_v1_spaces_proto)
	for _, m := range source.GetService()[0].GetMethod() {
		change(m.GetOptions(), proto.GetExtension(m.GetOptions(), bothyv1.E_Policy).(*bothyv1.Policy))
	}
	file, err := protodesc.NewFile(source, protoregistry.GlobalFiles)
	if err != nil {
		t.Fatal(err)
	}
	_, err = newMethod(file.Services().Get(0).Methods().ByName("GetSpace"), map[string]authz.Locator{"space_id": identity.LocatePrincipal})
	return err
}

func TestAnIncompletePolicyIsRefused(t *testing.T) {
	type options = descriptorpb.MethodOptions
	if err := loadChanged(t, func(*options, *bothyv1.Policy) {}); err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*options, *bothyv1.Policy){
		"no policy":                   func(o *options, _ *bothyv1.Policy) { proto.ClearExtension(o, bothyv1.E_Policy) },
		"no action":                   func(_ *options, p *bothyv1.Policy) { p.Action = "" },
		"no credential":               func(_ *options, p *bothyv1.Policy) { p.Credential = 0 },
		"no need":                     func(_ *options, p *bothyv1.Policy) { p.Need = 0 },
		"no rate class":               func(_ *options, p *bothyv1.Policy) { p.Rate = 0 },
		"no status":                   func(_ *options, p *bothyv1.Policy) { p.Status = 0 },
		"no target":                   func(_ *options, p *bothyv1.Policy) { p.Target = "" },
		"a target that is no field":   func(_ *options, p *bothyv1.Policy) { p.Target = "channel_id" },
		"a token that needs nothing":  func(_ *options, p *bothyv1.Policy) { p.Need = bothyv1.Need_NEED_NOTHING },
		"a need without a credential": func(_ *options, p *bothyv1.Policy) { p.Credential = bothyv1.Credential_CREDENTIAL_NONE },
	} {
		if loadChanged(t, change) == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestThereIsNoChainWhileAPolicyIsRefused(t *testing.T) {
	// Without locators, no policy with a target is complete.
	if _, err := New(Options{}); err == nil || !strings.Contains(err.Error(), "bothy.v1.SpaceService.GetSpace") {
		t.Errorf("got %v", err)
	}
}

func TestAHandlerIsNotReachedWithoutADecision(t *testing.T) {
	call := &Call{method: &method{}, handler: func(context.Context) (proto.Message, error) {
		t.Error("the handler ran")
		return nil, nil
	}}
	if handle(t.Context(), call) == nil {
		t.Error("the call succeeded")
	}
}

func TestAPanicIsAnInternalErrorThatTellsNothing(t *testing.T) {
	call := &Call{Info: &call.Info{}}
	err := new(Chain).translate(t.Context(), call, func(context.Context, *Call) error { panic("EXAMPLE-secret") })
	if err == nil || rpcerr.Decode(err).Code != fault.Internal || strings.Contains(err.Error(), "EXAMPLE") {
		t.Errorf("the caller gets %v", err)
	}
	if !strings.Contains(call.failure.Error(), "EXAMPLE-secret") {
		t.Errorf("the log gets %v", call.failure)
	}
}
