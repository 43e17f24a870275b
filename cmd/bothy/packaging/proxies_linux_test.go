//go:build extended

package packaging

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/server/store/postgres/embedded"
)

// documented returns the block of the operations page that holds text.
func documented(t *testing.T, text string) string {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(read(t, repository+"/docs/operations.md"), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	t.Fatalf("no block holds %q", text)
	return ""
}

func (h *host) write(name, content string) string {
	path := filepath.Join(h.home, name)
	check(h.t, os.WriteFile(path, []byte(content), 0o644))
	check(h.t, os.Chmod(path, 0o644))
	return path
}

func TestTheDocumentedNginxCarriesEverythingAndLogsNoToken(t *testing.T) {
	t.Parallel()
	h := ordinaryHost(t, released(t))
	n := h.with("BOTHY_SERVER_TRUSTED_PROXIES=127.0.0.1").serve()
	_, err := output(h.command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=Bothy", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "fullchain.pem"))
	check(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	addr := free.Addr().String()
	site := strings.NewReplacer("127.0.0.1:8080", n.http, "127.0.0.1:8090", n.grpc, "listen 443", "listen "+addr,
		"/etc/ssl/bothy", h.home, "/var/log/nginx", h.home).Replace(documented(t, "proxy_pass"))
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		site += kind + "_temp_path " + h.home + ";"
	}
	settings := h.write("nginx.conf", "daemon off; pid nginx.pid; error_log stderr notice; events {} http { access_log off;\n"+site+"}")
	check(t, free.Close())
	nginx := h.start("/usr/sbin/nginx", "-p", h.home, "-c", settings)
	nginx.await("start worker process")

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(t, h.home+"/fullchain.pem")))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	hook, token := filepath.Split(pathOf(h.file("webhook-url")))
	send := func(path, body string, want int) {
		t.Helper()
		if got, answer, err := post(client, "https://"+addr+path, body); want != 0 && got != want {
			t.Errorf("got %d %s (%v), want %d", got, answer, err, want)
		}
	}
	send(hook+token, "The disk is full", http.StatusCreated)
	send(strings.TrimPrefix(hook, "/api/v1")+token, `{"text": "`+strings.Repeat("long ", 400_000)+`"}`, http.StatusOK)
	for _, mistyped := range []string{"/" + hook + token, hook + "?token=" + token, strings.ToUpper(hook) + token, "/api/v1/hook/" + token} {
		send(mistyped, "mistyped", 0)
	}

	remote := h.with("BOTHY_PASSWORD=" + h.file("owner-password"))
	remote.run("login", "admin", "--server", "https://"+addr, "--ca-file", h.home+"/fullchain.pem")
	tail := remote.start(h.bothy, "tail", "alerts")
	tail.await("The disk is full")
	send(hook+token, "The disk has room again", http.StatusCreated)
	tail.await("The disk has room again")

	n.stop()
	send(hook+token, "Nobody is there", http.StatusBadGateway)
	_ = tail.end(syscall.SIGTERM)
	client.CloseIdleConnections()
	check(t, nginx.end(syscall.SIGQUIT))
	logs := read(t, h.home+"/bothy.log") + read(t, h.home+"/error.log") + nginx.output()
	wantText(t, logs, hook+`[redacted]" 201`, hook+`[redacted]" 502`, "/bothy.v1.")
	if strings.Contains(logs, token) {
		t.Errorf("the logs hold the token:\n%s", logs)
	}
}

func TestTheDocumentedPgBouncerModesWork(t *testing.T) {
	t.Parallel()
	h := ordinaryHost(t, released(t))
	first := h.serve()
	direct, _ := embedded.Running(h.dataDir())
	conn, err := pgx.Connect(t.Context(), direct)
	check(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), documented(t, "ALTER ROLE"))
	check(t, err)
	pooler := h.start("/usr/sbin/pgbouncer", h.write("pgbouncer.ini", fmt.Sprintf(`[databases]
session = host=%[1]s dbname=bothy user=bothy pool_mode=session
transaction = host=%[1]s dbname=bothy user=bothy pool_mode=transaction pool_size=3
[pgbouncer]
unix_socket_dir = %[2]s
auth_type = any
`, conn.Config().Host, h.home)))
	pooler.await("process up")

	unprepared := regexp.MustCompile(`default_query_exec_mode=\w+`).FindString(documented(t, "listen_url"))
	for mode, options := range map[string]string{"session": "", "transaction": "&" + unprepared} {
		n := h.with("BOTHY_DATABASE_URL=postgres://bothy@/"+mode+"?port=6432&host="+h.home+options, "BOTHY_DATABASE_LISTEN_URL="+direct).serve()
		n.client().run("channel", "create", "General", mode)
		tail := n.client().start(h.bothy, "tail", "alerts")
		url := pathOf(h.file("webhook-url"))
		var senders sync.WaitGroup
		for i := range 8 {
			senders.Go(func() {
				if status, answer, err := post(http.DefaultClient, "http://"+n.http+url, fmt.Sprint(mode, i)); status != http.StatusCreated {
					t.Errorf("%s: got %d %s (%v)", mode, status, answer, err)
				}
			})
		}
		senders.Wait()
		for i, status := range []int{http.StatusCreated, http.StatusOK} { // An update in place takes two round trips.
			n.post(url, fmt.Sprintf(`{"content_md": "Version %d", "key": %q}`, i, mode), status)
		}
		first.post(url, "From the other node to "+mode, http.StatusCreated)
		tail.await("From the other node to " + mode)
		n.stop()
		if strings.Contains(n.output(), "SQLSTATE") {
			t.Errorf("%s: the database has refused something:\n%s", mode, n.output())
		}
	}
}
