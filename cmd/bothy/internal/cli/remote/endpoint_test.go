package remote

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Nothing here connects: a gRPC client does so on its first call.
func TestOnlyLoopbackGoesWithoutTLSUnasked(t *testing.T) {
	for _, c := range []struct {
		server    string
		plaintext bool
		addr      string
		tls       bool
		refusal   string
	}{
		{server: "localhost", addr: "localhost:8090"},
		{server: "[::1]:9", addr: "[::1]:9"},
		{server: "Bothy.example.com", addr: "bothy.example.com:8090", tls: true},
		{server: "localhost.example.com:9", addr: "localhost.example.com:9", tls: true},
		{server: "https://example.com/", plaintext: true, addr: "example.com:443", tls: true},
		{server: "example.com:9", plaintext: true, addr: "example.com:9"},
		{server: "http://example.com:9", refusal: "--plaintext"},
		{server: "https://example.com/api/v1", refusal: "HOST:PORT"},
	} {
		e, err := parseEndpoint(c.server, Options{Plaintext: c.plaintext})
		if e.Plaintext = c.plaintext; err == nil {
			_, err = e.dial()
		}
		if c.refusal == "" && (err != nil || e.Addr != c.addr || e.TLS != c.tls) || c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s: %+v, %v", c.server, e, err)
		}
	}
}

func TestThePackagedServiceIsFoundUnlessAnotherIsNamed(t *testing.T) {
	dir, usual := t.TempDir(), service
	t.Cleanup(func() { service = usual })
	service.config, service.dataDir = filepath.Join(dir, "bothy.yaml"), dir
	for name, content := range map[string]string{"bothy.yaml": "server:\n  grpc_listen_addr: 0.0.0.0:9\n", "owner-password": "EXAMPLE"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("BOTHY_CONFIG", "")
	if l, err := findLocal(); err != nil || l.Addr != "127.0.0.1:9" || filepath.Dir(l.passwordFile) != dir {
		t.Errorf("got %+v, %v", l, err)
	}
	t.Setenv("BOTHY_DATA_DIR", t.TempDir())
	if l, err := findLocal(); err != nil || l.Addr == "127.0.0.1:9" || filepath.Dir(l.passwordFile) == dir {
		t.Errorf("got %+v, %v", l, err)
	}
}

func TestACertificateMayBeSavedWithAByteOrderMark(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	file := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := os.WriteFile(file, append([]byte("\ufeff"), certificate...), 0o600); err != nil {
		t.Fatal(err)
	}
	to, _ := url.Parse(server.URL)
	poster, err := NewPoster(to, file)
	if err == nil {
		_, err = poster.Post(t.Context(), http.Header{}, nil)
	}
	if err != nil {
		t.Error(err)
	}
}
