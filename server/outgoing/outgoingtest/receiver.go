// Package outgoingtest is a receiver of deliveries for tests: real HTTPS, on loopback.
package outgoingtest

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/bothy/server/ops/config"
)

// patience is how long [Receiver.Wait] waits before it fails the test.
const patience = time.Minute

// Request is a delivery as it arrived.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte
	Envelope
}

// Envelope is the part of a body that most tests look at.
type Envelope struct {
	ID           string `json:"id"`
	Seq          int64  `json:"seq,string"`
	Type         string `json:"type"`
	Subscription string `json:"subscription_id"`
	Payload      struct {
		Message struct {
			Content string `json:"content_md"`
		} `json:"message"`
	} `json:"payload"`
}

// Text returns the content of the event's message.
func (e Envelope) Text() string { return e.Payload.Message.Content }

// Handler answers a delivery. The context of the HTTP request ends when Bothy hangs up.
type Handler func(http.ResponseWriter, *http.Request, Request)

// Status returns a handler that answers with a status. header holds names and values in turn.
func Status(status int, header ...string) Handler {
	return func(w http.ResponseWriter, _ *http.Request, _ Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
	}
}

// Hang is a handler that never answers.
func Hang(_ http.ResponseWriter, r *http.Request, _ Request) { <-r.Context().Done() }

// Receiver keeps every request, and answers 204 until it is told otherwise.
type Receiver struct {
	// URL is its address, to which any path may be added.
	URL string
	// Host is its entry in webhook.allowed_hosts, and CAFile a value for egress.ca_file, which is good
	// for every receiver.
	Host, CAFile string

	t       testing.TB
	mu      sync.Mutex
	handler Handler
	got     []Request
	arrived chan struct{}
}

// Start starts a receiver. It stops with the test.
func Start(t testing.TB) *Receiver {
	t.Helper()
	r := &Receiver{t: t, handler: Status(http.StatusNoContent), arrived: make(chan struct{}), CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	server := httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	r.URL, r.Host = server.URL, server.Listener.Addr().String()
	if err := os.WriteFile(r.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return r
}

// Allow lets a node deliver to the receiver. It is an option for servertest.Start.
func (r *Receiver) Allow(cfg *config.Config) {
	cfg.Webhook.AllowedHosts = append(slices.Clip(cfg.Webhook.AllowedHosts), r.Host)
	cfg.Egress.AllowedCIDRs, cfg.Egress.CAFile = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, r.CAFile
}

// Answer sets how the receiver answers from now on.
func (r *Receiver) Answer(handler Handler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

// Requests returns all that has arrived, however it was answered, in order.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.got)
}

// Wait returns all requests once there are at least n.
func (r *Receiver) Wait(n int) []Request {
	r.t.Helper()
	for giveUp := time.After(patience); ; {
		r.mu.Lock()
		got, arrived := slices.Clip(r.got), r.arrived
		r.mu.Unlock()
		if len(got) >= n {
			return got
		}
		select {
		case <-arrived:
		case <-giveUp:
			r.t.Fatalf("%d of %d deliveries have arrived", len(got), n)
		}
	}
}

func (r *Receiver) serve(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // The sender has gone, and will send it again.
	}
	got := Request{Path: request.URL.RequestURI(), Header: request.Header, Body: body}
	if err := json.Unmarshal(body, &got.Envelope); err != nil {
		r.t.Errorf("a delivery is not an envelope: %v: %s", err, body)
	}
	r.mu.Lock()
	handler := r.handler
	r.got = append(r.got, got)
	close(r.arrived)
	r.arrived = make(chan struct{})
	r.mu.Unlock()
	handler(w, request, got)
}
