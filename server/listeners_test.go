package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
)

// wantUnserved does without the test client, which holds answers to the document of the public listener.
func wantUnserved(t *testing.T, method, url string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), method, url, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNotFound {
		t.Errorf("%s %s: got %s", method, url, response.Status)
	}
}

func healthy(t *testing.T, conn *grpc.ClientConn) bool {
	health, _ := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	return health.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
}

func reflectedServices(t *testing.T, conn *grpc.ClientConn) (names []string) {
	reflection, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_ = reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}})
	list, _ := reflection.Recv()
	for _, service := range list.GetListServicesResponse().GetService() {
		names = append(names, service.GetName())
	}
	return names
}

func TestRolesAndListeners(t *testing.T) {
	api := start(t)
	worker, anyone := api.Join(asWorker), api.Anonymous()
	if worker.Addrs.HTTP != "" || worker.Addrs.GRPC != "" {
		t.Errorf("a worker listens in public: %+v", worker.Addrs)
	}
	hook := strings.TrimPrefix(api.File(instance.WebhookURLFile), api.PublicURL)
	for _, n := range []*node{api, worker} {
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			anyone.Get("http://" + n.Addrs.InternalHTTP + path).Want(200)
		}
		anyone.Post("http://"+n.Addrs.InternalHTTP+hook, J{"content_md": "Hello"}).Want(201)
		wantUnserved(t, http.MethodGet, "http://"+n.Addrs.InternalHTTP+"/api/v1/openapi.json")
		if conn := n.Dial(n.Addrs.InternalGRPC); !healthy(t, conn) || reflectedServices(t, conn) != nil {
			t.Errorf("the internal gRPC listener of the role %s lacks health or has reflection", n.Config.Server.Role)
		}
	}
	anyone.Get(api.PublicURL + "/metrics").Want(404)

	public := api.Dial(api.Addrs.GRPC)
	if !healthy(t, public) {
		t.Error("the public gRPC listener is not healthy")
	}
	services := reflectedServices(t, public)
	for _, r := range routes() {
		if name := string(r.Parent().FullName()); !slices.Contains(services, name) {
			t.Fatalf("reflection lacks %s: %v", name, services)
		}
	}
}

// selfSigned writes a certificate for the loopback address and its key into one file.
func selfSigned(t *testing.T) (file string, trust *tls.Config) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	content := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	file, trust = filepath.Join(t.TempDir(), "tls.pem"), &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(content)
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return file, trust
}

func TestTLS(t *testing.T) {
	file, trust := selfSigned(t)
	n := start(t, func(c *config.Config) { c.Server.TLSCertFile, c.Server.TLSKeyFile = file, file })
	url := n.File(instance.WebhookURLFile)
	for _, http2 := range []bool{false, true} {
		secure := &http.Client{Transport: &http.Transport{TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: http2}}
		response, err := secure.Post(url, "text/plain", strings.NewReader("Hello"))
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		secure.CloseIdleConnections()
		if response.StatusCode != http.StatusCreated || response.TLS == nil || (response.ProtoMajor == 2) != http2 {
			t.Errorf("got %s over %s", response.Status, response.Proto)
		}
	}

	conn, err := grpc.NewClient(n.Addrs.GRPC, grpc.WithTransportCredentials(credentials.NewTLS(trust)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if !healthy(t, conn) || healthy(t, n.Dial(n.Addrs.GRPC)) {
		t.Error("public gRPC must answer with TLS and only with it")
	}
	if !healthy(t, n.Dial(n.Addrs.InternalGRPC)) {
		t.Error("internal gRPC must stay plain")
	}
}
