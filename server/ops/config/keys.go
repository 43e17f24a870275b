package config

import (
	"slices"
	"strings"

	"example.com/bothy/server/incoming/format"
)

// keys declares every setting, bound to its field of c, in the order of the reference.
func (c *Config) keys() []key {
	return slices.Concat(c.processKeys(), c.requestKeys(), c.rateKeys(), c.deliveryKeys())
}

func (c *Config) processKeys() []key {
	return []key{
		one("data_dir", &c.DataDir, filePath, "",
			"Folder for the embedded database and generated secrets. Unset, it is `/var/lib/bothy` for root, and for others `bothy` in `$XDG_DATA_HOME`, `~/.local/share` or, on macOS, `~/Library/Application Support`."),

		one("database.url", &c.Database.URL, postgresURL, "",
			"PostgreSQL 15 to 18, as in `postgres://bothy@db.example.com/bothy`. Unset, Bothy runs its own in `data_dir`."),
		one("database.listen_url", &c.Database.ListenURL, postgresURL, "",
			"A direct connection to the same database, for `LISTEN` and the migration lock. Set it when `database.url` is a PgBouncer."),
		one("database.max_connections", &c.Database.MaxConnections, count(2), "16",
			"Size of this node's connection pool."),
		one("database.tx_retry_max", &c.Database.TxRetryMax, count(0), "3",
			"How often a transaction is repeated after a deadlock or a serialization failure."),

		one("server.role", &c.Server.Role, oneOf(RoleAll, RoleAPI, RoleWorker), "all",
			"`api` serves the public listeners, `worker` runs deliveries and other jobs, `all` does both."),
		one("server.listen_addr", &c.Server.ListenAddr, address, "127.0.0.1:8080",
			"Public HTTP listener: REST, incoming webhooks and the console."),
		one("server.grpc_listen_addr", &c.Server.GRPCListenAddr, address, "127.0.0.1:8090",
			"Public gRPC listener."),
		one("server.internal_listen_addr", &c.Server.InternalListenAddr, address, "127.0.0.1:8081",
			"Internal HTTP listener: webhook posts, `/healthz`, `/readyz` and `/metrics`."),
		one("server.internal_grpc_listen_addr", &c.Server.InternalGRPCListenAddr, address, "127.0.0.1:8091",
			"Internal gRPC listener: webhook posts and health."),
		one("server.public_url", &c.Server.PublicURL, webURL, "",
			"Where senders reach Bothy; webhook URLs begin with it. Unset, it follows from `server.listen_addr`, which then must not be a wildcard."),
		list("server.trusted_proxies", &c.Server.TrustedProxies, network, "",
			"Proxies whose `X-Forwarded-For` is believed."),
		one("server.tls_cert_file", &c.Server.TLSCertFile, filePath, "",
			"PEM certificate chain for the public listeners. Needs `server.tls_key_file`."),
		one("server.tls_key_file", &c.Server.TLSKeyFile, filePath, "",
			"PEM private key of `server.tls_cert_file`."),
		one("server.request_timeout", &c.Server.RequestTimeout, duration, "10s",
			"Time allowed for handling one call. Streams are exempt."),
		one("server.shutdown_timeout", &c.Server.ShutdownTimeout, duration, "20s",
			"Time allowed for finishing work in progress after SIGTERM."),
		one("server.max_connections", &c.Server.MaxConnections, count(1), "4000",
			"Open connections per listener."),

		one("log.level", &c.Log.Level, logLevel, "info",
			"The least severe level that is logged."),
		one("log.format", &c.Log.Format, oneOf(LogAuto, LogText, LogJSON), "auto",
			"`auto` is `text` on a terminal and `json` elsewhere."),

		one("telemetry.otlp_endpoint", &c.Telemetry.OTLPEndpoint, webURL, "",
			"OTLP/HTTP collector for traces, as in `http://otel.example.com:4318`. Unset, nothing is traced."),
		one("telemetry.trace_sample_ratio", &c.Telemetry.TraceSampleRatio, ratio, "1",
			"Share of requests that are traced."),
	}
}

func (c *Config) requestKeys() []key {
	return []key{
		one("auth.token_pepper_ref", &c.Auth.TokenPepperRef, keyRef, "",
			"Key under which tokens are hashed. Unset, it is `"+pepperFile+"` in `data_dir`, generated at the first start."),
		one("auth.session_ttl", &c.Auth.SessionTTL, duration, "720h",
			"Lifetime of a sign-in."),
		one("auth.step_up_max_age", &c.Auth.StepUpMaxAge, duration, "5m",
			"How long after entering credentials a user may take sensitive actions."),

		one("identity.last_active_granularity", &c.Identity.LastActiveGranularity, durationOrZero, "5m",
			"A last-used time is stored at most once in this period."),

		one("http.max_json_body_bytes", &c.HTTP.MaxJSONBodyBytes, size, "1MiB",
			"Largest request body, webhook posts aside."),
		one("http.max_json_depth", &c.HTTP.MaxJSONDepth, count(1), "64",
			"Deepest nesting in a JSON body."),
		one("http.max_buffered_body_bytes", &c.HTTP.MaxBufferedBodyBytes, size, "64MiB",
			"Memory for request bodies, over all requests. It must hold the largest body."),
		one("http.read_timeout", &c.HTTP.ReadTimeout, duration, "30s",
			"Time a client has to send its request."),

		one("webhook_in.max_body_bytes", &c.WebhookIn.MaxBodyBytes, size, "8MiB",
			"Largest body of a webhook post."),
		list("webhook_in.formats_enabled", &c.WebhookIn.FormatsEnabled, oneOf(format.Names()...), join(format.Names(), ", "),
			"Formats that incoming webhooks accept. An empty list refuses every post."),

		one("message.max_content_bytes", &c.Message.MaxContentBytes, size, "65536",
			"Longest message. Longer native posts are refused; other formats are shortened."),
		one("message.queue_max_items", &c.Message.QueueMaxItems, count(1), "4096",
			"Messages that may wait for their commit. Past it, the answer is 503."),
		one("message.queue_max_bytes", &c.Message.QueueMaxBytes, size, "32MiB",
			"Total size of the messages that may wait. It must hold the longest message."),

		one("thread.title_max_chars", &c.Thread.TitleMaxChars, count(1), "200",
			"Longest thread title."),

		one("sync.idempotency_key_ttl", &c.Sync.IdempotencyKeyTTL, duration, "24h",
			"How long the answer to a create with an `Idempotency-Key` can be replayed."),
		one("sync.event_retention", &c.Sync.EventRetention, duration, "720h",
			"How long events are kept."),

		one("audit.deny_aggregate_window", &c.Audit.DenyAggregateWindow, duration, "60s",
			"Like denials within this period share one audit entry."),
	}
}

func (c *Config) rateKeys() []key {
	class := func(name string, r *Rate, perMinute, burst, what string) []key {
		return []key{
			one("ratelimit.rl."+name+".per_minute", &r.PerMinute, count(1), perMinute, "Sustained rate of "+what+"."),
			one("ratelimit.rl."+name+".burst", &r.Burst, count(1), burst, "How many of those may come at once."),
		}
	}
	rl := &c.RateLimit.RL
	return slices.Concat(
		class("webhook_in", &rl.WebhookIn, "6000", "1000", "posts, per incoming webhook"),
		class("public_auth", &rl.PublicAuth, "30", "10", "failed credentials, per client address (IPv6: per /64)"),
		class("admin", &rl.Admin, "600", "200", "administrative calls, per principal"),
		class("write", &rl.Write, "3000", "500", "chat writes, per principal"),
		class("read", &rl.Read, "6000", "1000", "gets and lists, per principal"),
		[]key{one("ratelimit.redis_url", &c.RateLimit.RedisURL, redisURL, "",
			"Redis or Valkey through which nodes share their buckets. Unset, or while it is down, each node counts alone.")},
	)
}

func (c *Config) deliveryKeys() []key {
	return []key{
		list("webhook.allowed_hosts", &c.Webhook.AllowedHosts, hostEntry, "",
			"Targets of outgoing webhooks; a host without a port means 443. Unset, none is allowed. `\"*\"` allows every host on port 443, subject to `egress.allowed_cidrs`."),
		one("webhook.hmac_master_key_ref", &c.Webhook.HMACMasterKeyRef, keyRef, "",
			"Key that protects the secrets of outgoing webhooks. Unset, it is `"+masterKeyFile+"` in `data_dir`, generated at the first start."),
		one("webhook.delivery_timeout", &c.Webhook.DeliveryTimeout, duration, "15s",
			"Time allowed for one attempt, from dialling to the end of the answer."),
		one("webhook.retry_backoff_base", &c.Webhook.RetryBackoffBase, duration, "5s",
			"Wait after the first failed attempt. At most `webhook.retry_backoff_cap`."),
		one("webhook.retry_backoff_cap", &c.Webhook.RetryBackoffCap, duration, "1h",
			"Longest wait between attempts."),
		one("webhook.retry_max_age", &c.Webhook.RetryMaxAge, duration, "72h",
			"Age at which a delivery is given up. At most `sync.event_retention`."),
		one("webhook.max_consecutive_failures", &c.Webhook.MaxConsecutiveFailures, count(1), "100",
			"Failed attempts in a row that disable a subscription."),
		one("webhook.max_pending_per_subscription", &c.Webhook.MaxPendingPerSubscription, count(1), "100000",
			"Largest backlog of one subscription."),
		one("webhook.secret_rotation_overlap", &c.Webhook.SecretRotationOverlap, durationOrZero, "24h",
			"How long the old secret still signs after a rotation."),

		one("retention.webhook_deliveries", &c.Retention.WebhookDeliveries, duration, "720h",
			"How long finished deliveries are kept."),

		list("egress.allowed_cidrs", &c.Egress.AllowedCIDRs, network, "",
			"Private and loopback networks that deliveries may reach. Unset, all of them are refused."),
		one("egress.ca_file", &c.Egress.CAFile, filePath, "",
			"PEM certificates of the authorities that sign receivers' certificates. Unset, the system's roots apply."),
	}
}

func join[T ~string](names []T, separator string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, separator)
}
