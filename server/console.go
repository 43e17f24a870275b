package server

import (
	"net/http"

	"google.golang.org/grpc"

	"example.com/bothy/gateway"
)

// newConsole serves every public path outside the API.
func (s *Server) newConsole(_ grpc.ClientConnInterface, edge *gateway.Gateway) (http.Handler, error) {
	return http.HandlerFunc(edge.NotFound), nil
}
