package eventlog

import (
	"context"

	"example.com/bothy/server/access/authz"
)

// Versions tells caches when they are out of date. Database triggers raise each version under the log's
// lock, so no use case can forget to. They are separate so that a change empties only the caches that it
// outdates. What no node caches belongs under none of them.
type Versions struct {
	// Rights covers everything that a request is authorized on.
	Rights authz.Version
	// Redaction rises when text is deleted. Events that were read before it may still hold that text.
	Redaction RedactionVersion
	// Subscriptions covers subscriptions, their apps, their queues as owners change them, and signing keys.
	Subscriptions SubscriptionsVersion
}

// RedactionVersion is the type of [Versions.Redaction].
type RedactionVersion int64

// SubscriptionsVersion is the type of [Versions.Subscriptions].
type SubscriptionsVersion int64

// VersionsOf converts the columns of log_head.
func VersionsOf(rights, redaction, subscriptions int64) Versions {
	return Versions{authz.Version(rights), RedactionVersion(redaction), SubscriptionsVersion(subscriptions)}
}

// Versions reads the current versions.
func (l *Log) Versions(ctx context.Context) (Versions, error) {
	head, err := l.DB.GetLogHead(ctx, 0)
	return VersionsOf(head.RightsVersion, head.RedactionVersion, head.SubscriptionsVersion), err
}
