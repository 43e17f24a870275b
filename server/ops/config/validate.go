package config

import (
	"errors"
	"fmt"
	"net"
)

// Validate reports every impossible value or, if there is none, every pair that contradicts.
func (c Config) Validate() error {
	var mistakes []error
	for _, k := range c.keys() {
		if err := k.check(); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s %w", k.name, err))
		}
	}
	if len(mistakes) > 0 {
		return errors.Join(mistakes...)
	}
	for _, rule := range c.rules() {
		if rule.broken {
			mistakes = append(mistakes, errors.New(rule.message))
		}
	}
	return errors.Join(mistakes...)
}

type rule struct {
	broken  bool
	message string
}

func (c Config) rules() []rule {
	return append(c.Server.addressRules(), []rule{
		{c.DataDir == "",
			"data_dir must be set, because this user has no home folder"},
		{c.Database.ListenURL != "" && c.Database.URL == "",
			"database.listen_url needs database.url; set both or neither"},
		{c.Server.PublicURL == "" && isWildcard(c.Server.ListenAddr),
			"server.public_url must be set, such as https://bothy.example.com, because server.listen_addr is a wildcard address that no sender can use"},
		{(c.Server.TLSCertFile == "") != (c.Server.TLSKeyFile == ""),
			"server.tls_cert_file and server.tls_key_file go together; set both or neither"},
		{c.HTTP.MaxJSONBodyBytes > c.HTTP.MaxBufferedBodyBytes,
			"http.max_json_body_bytes must not exceed http.max_buffered_body_bytes, or the largest body could never be read"},
		{c.WebhookIn.MaxBodyBytes > c.HTTP.MaxBufferedBodyBytes,
			"webhook_in.max_body_bytes must not exceed http.max_buffered_body_bytes, or the largest body could never be read"},
		{c.Message.MaxContentBytes > c.Message.QueueMaxBytes,
			"message.max_content_bytes must not exceed message.queue_max_bytes, or the longest message could never be written"},
		{c.Webhook.RetryBackoffBase > c.Webhook.RetryBackoffCap,
			"webhook.retry_backoff_base must not exceed webhook.retry_backoff_cap"},
		{c.Webhook.RetryMaxAge > c.Sync.EventRetention,
			"webhook.retry_max_age must not exceed sync.event_retention, or an event could be deleted while it is still being delivered"},
	}...)
}

// addressRules catches the likely clash: a public listener moved onto an internal one's default.
func (s Server) addressRules() []rule {
	listeners := []struct{ key, addr string }{
		{"server.listen_addr", s.ListenAddr},
		{"server.grpc_listen_addr", s.GRPCListenAddr},
		{"server.internal_listen_addr", s.InternalListenAddr},
		{"server.internal_grpc_listen_addr", s.InternalGRPCListenAddr},
	}
	if !s.Role.ServesAPI() {
		listeners = listeners[2:]
	}
	var rules []rule
	for i, a := range listeners {
		_, port, _ := net.SplitHostPort(a.addr)
		for _, b := range listeners[i+1:] {
			rules = append(rules, rule{a.addr == b.addr && port != "0",
				a.key + " and " + b.key + " are the same address; give each its own port"})
		}
	}
	return rules
}

func isWildcard(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return host == "" || net.ParseIP(host).IsUnspecified()
}
