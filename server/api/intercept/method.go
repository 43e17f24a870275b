package intercept

import (
	"errors"
	"fmt"
	"sync"

	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/ratelimit"
	"example.com/bothy/server/base/words"
)

// method is an RPC with its policy, in the terms of the steps.
type method struct {
	// name is the gRPC method, and verb and route its HTTP binding with the parameters unfilled.
	name, verb, route string
	input, output     protoreflect.MessageType
	streams           bool

	credential    bothyv1.Credential
	open          bool // needs nothing
	rule          authz.Rule
	target        protoreflect.FieldDescriptor
	locate        authz.Locator
	rate          ratelimit.Class
	status        int
	reads         bool
	inMaintenance bool

	// run is the list of steps for its credential.
	run next
	// series caches the metric attributes of each outcome.
	series sync.Map
}

var needs = map[bothyv1.Need]authz.Need{
	bothyv1.Need_NEED_PRINCIPAL: authz.NeedPrincipal,
	bothyv1.Need_NEED_USER:      authz.NeedUser,
	bothyv1.Need_NEED_SELF:      authz.NeedSelf,
	bothyv1.Need_NEED_READ:      authz.NeedRead,
	bothyv1.Need_NEED_WRITE:     authz.NeedWrite,
	bothyv1.Need_NEED_MANAGE:    authz.NeedManage,
	bothyv1.Need_NEED_OWNER:     authz.NeedOwner,
}

var rateClasses = map[bothyv1.RateClass]ratelimit.Class{
	bothyv1.RateClass_RATE_CLASS_READ:       ratelimit.Read,
	bothyv1.RateClass_RATE_CLASS_WRITE:      ratelimit.Write,
	bothyv1.RateClass_RATE_CLASS_ADMIN:      ratelimit.Admin,
	bothyv1.RateClass_RATE_CLASS_WEBHOOK_IN: ratelimit.WebhookIn,
}

// loadMethods returns every RPC of the API by its gRPC name.
func loadMethods(locators map[string]authz.Locator) (map[string]*method, error) {
	methods := map[string]*method{}
	var failed error
	protoregistry.GlobalFiles.RangeFilesByPackage(bothyv1.File_bothy_v1_policy_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			rpcs := file.Services().Get(i).Methods()
			for j := range rpcs.Len() {
				m, err := newMethod(rpcs.Get(j), locators)
				if err != nil {
					failed = errors.Join(failed, fmt.Errorf("%s: %w", rpcs.Get(j).FullName(), err))
					continue
				}
				methods[m.name] = m
			}
		}
		return true
	})
	return methods, failed
}

func newMethod(rpc protoreflect.MethodDescriptor, locators map[string]authz.Locator) (*method, error) {
	p, _ := proto.GetExtension(rpc.Options(), bothyv1.E_Policy).(*bothyv1.Policy)
	reads := p.GetRate() == bothyv1.RateClass_RATE_CLASS_READ
	m := &method{
		name:       fmt.Sprintf("/%s/%s", rpc.Parent().FullName(), rpc.Name()),
		streams:    rpc.IsStreamingServer(),
		credential: p.GetCredential(),
		open:       p.GetNeed() == bothyv1.Need_NEED_NOTHING,
		rule: authz.Rule{
			Action: audit.Action(p.GetAction()), Need: needs[p.GetNeed()], Scopes: words.As[authz.Scope](p.GetScopes()),
			StepUp: p.GetStepUp(), InArchive: reads || p.GetInArchive(),
		},
		target:        rpc.Input().Fields().ByName(protoreflect.Name(p.GetTarget())),
		locate:        locators[p.GetTarget()],
		rate:          rateClasses[p.GetRate()],
		status:        int(p.GetStatus()),
		reads:         reads,
		inMaintenance: p.GetInMaintenance(),
	}
	byWebhook := m.credential == bothyv1.Credential_CREDENTIAL_WEBHOOK
	if byWebhook {
		m.rule.Kind = db.PrincipalKindApp
	}
	binding, _ := proto.GetExtension(rpc.Options(), annotations.E_Http).(*annotations.HttpRule)
	m.verb, m.route = call.Binding(binding)

	placed := m.rule.Need == authz.NeedRead || m.rule.Need == authz.NeedWrite || m.rule.Need == authz.NeedSelf
	switch {
	case m.rule.Action == "", m.credential == 0, m.rule.Need == 0 && !m.open, m.rate == "", m.status == 0:
		return nil, errors.New("its policy must give an action, a credential, a need, a rate class and a status")
	case m.open != (m.credential == bothyv1.Credential_CREDENTIAL_NONE):
		return nil, errors.New("exactly the RPCs without a credential need nothing")
	case (p.GetTarget() != "" || placed && !byWebhook) && (m.target == nil || m.locate == nil):
		return nil, fmt.Errorf("the target %q is no field of its request that can be located", p.GetTarget())
	}

	var err error
	if m.input, err = protoregistry.GlobalTypes.FindMessageByName(rpc.Input().FullName()); err != nil {
		return nil, err
	}
	m.output, err = protoregistry.GlobalTypes.FindMessageByName(rpc.Output().FullName())
	return m, err
}
