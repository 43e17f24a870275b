package server

import (
	"net/http"

	"example.com/bothy/gateway"
	"example.com/bothy/gateway/console"
	"example.com/bothy/server/api/call"
)

// newConsole serves every public path outside the API.
func (s *Server) newConsole(core gateway.Core, edge *gateway.Gateway) (http.Handler, error) {
	return console.New(console.Options{
		Core: core, Logger: s.telemetry.Logger, PublicURL: s.PublicURL, NotFound: edge.NotFound,
		FormLimit: call.Limit{Key: "http.max_json_body_bytes", Bytes: int64(s.cfg.HTTP.MaxJSONBodyBytes)},
	})
}
