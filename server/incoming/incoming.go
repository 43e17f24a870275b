// Package incoming lets outside systems post into one channel each. It holds the life of a webhook and
// the way of a post from its token to chat's write path. Package format reads the bodies.
package incoming

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/incoming/format"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// Options holds what the service stands on.
type Options struct {
	Log    *eventlog.Log
	Chat   *chat.Service
	Apps   *apps.Service
	Parser format.Parser
	Pepper secret.Key
	// PublicURL is where senders reach this instance, without a slash at the end.
	PublicURL string
	// LastUsedGranularity is how far behind the last use of a webhook may be.
	LastUsedGranularity time.Duration
}

// Service holds the use cases of incoming webhooks.
type Service struct {
	Options
	// verified holds only credentials that were right, so a wrong token costs the same for a known
	// webhook as for an unknown one.
	verified *authz.Cache[Credential, *hook]
	// programs holds compiled templates by their source, so that a change of rights compiles none again.
	programs *otter.Cache[string, *format.Program]
}

// cachedTemplates bounds [Service.programs].
const cachedTemplates = 1000

// New returns the service.
func New(opts Options) *Service {
	s := &Service{Options: opts, programs: otter.Must(&otter.Options[string, *format.Program]{MaximumSize: cachedTemplates})}
	s.verified = authz.NewCache(s.verify)
	return s
}

// Get returns one webhook, revoked or not.
func (s *Service) Get(ctx context.Context, id ids.ID) (db.IncomingWebhook, error) {
	return postgres.Found(s.Log.DB.GetIncomingWebhook(ctx, id))
}

// List returns the webhooks of a channel that are not revoked, oldest first.
func (s *Service) List(ctx context.Context, channel, after ids.ID, limit int32) ([]db.IncomingWebhook, error) {
	return s.Log.DB.ListIncomingWebhooks(ctx, channel, after, limit)
}

// Locate is the [authz.Locator] of incoming webhooks.
func (s *Service) Locate(ctx context.Context, rights authz.Version, id ids.ID) (authz.Target, error) {
	w, err := s.Get(ctx, id)
	if err != nil {
		return authz.Target{}, err
	}
	return s.Chat.LocateChannel(ctx, rights, w.ChannelID)
}

// Preview renders a request as a webhook would, with another template if that is not nil.
func (s *Service) Preview(ctx context.Context, id ids.ID, r format.Request, template *string) (format.Message, error) {
	w, err := s.Get(ctx, id)
	if err != nil {
		return format.Message{}, err
	}
	if template == nil {
		template = &w.Template
	}
	program, err := s.compile(*template)
	if err != nil {
		return format.Message{}, err
	}
	return s.Parser.Parse(r, program)
}

// compile returns nil for a webhook without a template.
func (s *Service) compile(template string) (*format.Program, error) {
	program, known := s.programs.GetIfPresent(template)
	if known || template == "" {
		return program, nil
	}
	program, err := format.Compile(template)
	if err == nil {
		s.programs.Set(template, program)
	}
	return program, err
}

// Hidden returns the same 404 that an unknown webhook gets. The real reason is attached as the error's cause,
// which only the webhook's managers see, in its list of requests.
func Hidden(why string) error {
	return fault.ErrNotFound.Because(fault.New(fault.NotFound, why))
}
