package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/store/postgres/embedded"
)

// node is a bothy process with its own PostgreSQL.
type node struct {
	*bench
	world
	// messages is how many messages the database is filled with.
	messages             int
	dataDir              string
	http, grpc, internal string
	env                  []string

	process *exec.Cmd
	conn    *grpc.ClientConn
	// owner makes calls as the owner, whose session is token.
	owner context.Context
	token string
}

func (b *bench) newNode(messages int) *node {
	n := &node{bench: b, messages: messages, http: freeAddr(), grpc: freeAddr(), internal: freeAddr()}
	n.dataDir = filepath.Join(b.dir, strconv.Itoa(messages))
	n.env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BOTHY_") }),
		"BOTHY_DATA_DIR="+n.dataDir, "XDG_CONFIG_HOME="+n.dataDir, "XDG_CACHE_HOME="+n.dataDir, "XDG_STATE_HOME="+n.dataDir,
		"BOTHY_SERVER_LISTEN_ADDR="+n.http, "BOTHY_SERVER_GRPC_LISTEN_ADDR="+n.grpc,
		"BOTHY_SERVER_INTERNAL_LISTEN_ADDR="+n.internal, "BOTHY_SERVER_INTERNAL_GRPC_LISTEN_ADDR="+freeAddr(),
		"BOTHY_WEBHOOK_ALLOWED_HOSTS="+b.receiver.addr(), "BOTHY_EGRESS_ALLOWED_CIDRS=127.0.0.0/8", "BOTHY_EGRESS_CA_FILE="+b.receiver.caFile,
		"BOTHY_AUTH_STEP_UP_MAX_AGE=12h")
	// The limiter runs on every call, but must not be what is measured.
	for _, class := range []string{"WEBHOOK_IN", "ADMIN", "WRITE", "READ"} {
		n.env = append(n.env, "BOTHY_RATELIMIT_RL_"+class+"_PER_MINUTE=60000000", "BOTHY_RATELIMIT_RL_"+class+"_BURST=1000000")
	}
	return n
}

func freeAddr() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func (n *node) command(args ...string) *exec.Cmd {
	cmd := exec.Command(n.binary, args...)
	cmd.Env = n.env
	return cmd
}

// start returns how long the server took to become ready.
func (n *node) start() time.Duration {
	logFile := must(os.Create(n.dataDir + ".log"))
	defer logFile.Close()
	n.process = n.command("serve")
	n.process.Stderr = logFile
	began := time.Now()
	check(n.process.Start())
	for ready := false; !ready; time.Sleep(2 * time.Millisecond) {
		if response, err := http.Get("http://" + n.internal + "/readyz"); err == nil {
			ready = response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}
		if time.Since(began) > time.Minute {
			check(fmt.Errorf("the server did not start: %s", must(os.ReadFile(logFile.Name()))))
		}
	}
	took := time.Since(began)

	n.conn = must(grpc.NewClient(n.grpc, grpc.WithTransportCredentials(insecure.NewCredentials())))
	if n.token == "" {
		n.token = n.signIn(instance.OwnerHandle, n.password())
		n.owner = n.as(n.token)
	}
	return took
}

func (n *node) stop() {
	if n.process == nil || n.process.Process == nil {
		return
	}
	if n.conn != nil {
		_ = n.conn.Close()
	}
	_ = n.process.Process.Signal(syscall.SIGTERM)
	_ = n.process.Wait()
	n.process = nil
}

func (n *node) password() string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(n.dataDir, instance.OwnerPasswordFile)))))
}

func (n *node) signIn(handle, password string) string {
	return must(bothyv1.NewSessionServiceClient(n.conn).CreateSession(n.ctx, &bothyv1.CreateSessionRequest{Handle: handle, Password: password})).GetToken()
}

func (n *node) as(token string) context.Context {
	return metadata.AppendToOutgoingContext(n.ctx, "authorization", "Bearer "+token)
}

// resident returns the resident memory of the server, without its PostgreSQL, in MB.
func (n *node) resident() float64 {
	out := must(exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(n.process.Process.Pid)).Output())
	return must(strconv.ParseFloat(strings.TrimSpace(string(out)), 64)) * 1024 / 1e6
}

func (n *node) databaseURL() string {
	url, running := embedded.Running(n.dataDir)
	if !running {
		check(fmt.Errorf("no PostgreSQL runs in %s", n.dataDir))
	}
	return url
}

// sql runs statements in the node's database and returns the first value of the last, if there is one.
func (n *node) sql(statements string, args ...string) (value string) {
	conn := must(pgx.Connect(n.ctx, n.databaseURL()))
	defer conn.Close(n.ctx)
	for i, arg := range args {
		statements = strings.ReplaceAll(statements, fmt.Sprintf("$%d", i+1), "'"+arg+"'")
	}
	results := must(conn.PgConn().Exec(n.ctx, statements).ReadAll())
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		value = string(rows[0][0])
	}
	return value
}

func (n *node) postgresVersion() string { return strings.Fields(n.sql("SHOW server_version"))[0] }
