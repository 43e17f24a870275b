package config

import (
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/bothy/server/incoming/format"
)

func load(t testing.TB, file string, environ ...string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bothy.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, append([]string{"HOME=/home/alex"}, environ...))
}

func mustLoad(t *testing.T, file string, environ ...string) Config {
	t.Helper()
	c, err := load(t, file, environ...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func diff(want, got Config) string {
	return cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{}))
}

func TestDefaults(t *testing.T) {
	got := mustLoad(t, "# nothing\n", "BOTHY_DATA_DIR=/d")
	want := Config{
		DataDir:  "/d",
		Database: Database{MaxConnections: 16, TxRetryMax: 3},
		Server: Server{
			Role: RoleAll, ListenAddr: "127.0.0.1:8080", GRPCListenAddr: "127.0.0.1:8090",
			InternalListenAddr: "127.0.0.1:8081", InternalGRPCListenAddr: "127.0.0.1:8091",
			RequestTimeout: 10 * time.Second, ShutdownTimeout: 20 * time.Second, MaxConnections: 4000,
		},
		Log:       Log{slog.LevelInfo, LogAuto},
		Telemetry: Telemetry{TraceSampleRatio: 1},
		Auth:      Auth{"file:/d/token-pepper", 720 * time.Hour, 5 * time.Minute},
		Identity:  Identity{5 * time.Minute},
		HTTP:      HTTP{1 << 20, 64 << 20, 64, 30 * time.Second},
		WebhookIn: WebhookIn{8 << 20, format.Names()},
		Message:   Message{65536, 32 << 20, 4096},
		Thread:    Thread{200},
		RateLimit: RateLimit{RL: RateClasses{Rate{6000, 1000}, Rate{30, 10}, Rate{600, 200}, Rate{3000, 500}, Rate{6000, 1000}}},
		Sync:      Sync{24 * time.Hour, 720 * time.Hour},
		Retention: Retention{720 * time.Hour},
		Audit:     Audit{time.Minute},
		Webhook: Webhook{
			HMACMasterKeyRef: "file:/d/webhook-master-key", DeliveryTimeout: 15 * time.Second,
			RetryBackoffBase: 5 * time.Second, RetryBackoffCap: time.Hour, RetryMaxAge: 72 * time.Hour,
			MaxConsecutiveFailures: 100, MaxPendingPerSubscription: 100000, SecretRotationOverlap: 24 * time.Hour,
		},
	}
	if d := diff(want, got); d != "" {
		t.Error(d)
	}
	byHand := Default()
	byHand.DataDir = "/d"
	byHand.Complete()
	if d := diff(want, byHand); d != "" {
		t.Error(d)
	}
}

func TestEveryFieldHasAKeyOfItsName(t *testing.T) {
	var fields, keys []string
	var walk func(prefix string, of reflect.Type)
	walk = func(prefix string, of reflect.Type) {
		if of.Kind() != reflect.Struct {
			fields = append(fields, strings.ToLower(prefix[1:]))
			return
		}
		for field := range of.Fields() {
			walk(prefix+"."+field.Name, field.Type)
		}
	}
	walk("", reflect.TypeFor[Config]())
	for _, k := range new(Config).keys() {
		keys = append(keys, strings.ReplaceAll(k.name, "_", ""))
	}
	if d := cmp.Diff(slices.Sorted(slices.Values(fields)), slices.Sorted(slices.Values(keys))); d != "" {
		t.Error(d)
	}
}

const sample = `data_dir: ~/chat
server:
  listen_addr: 0.0.0.0:80
  public_url: https://bothy.example.com/
  trusted_proxies:
    - 10.0.0.0/8
    - 192.0.2.7
webhook_in:
  max_body_bytes: 2MiB
ratelimit:
  rl:
    read:
      burst: 10
sync:
  event_retention: 7d
`

func TestWaysToWriteTheSameSettings(t *testing.T) {
	want := Default()
	want.DataDir = "/home/alex/chat"
	want.Server.ListenAddr, want.Server.PublicURL = "0.0.0.0:80", "https://bothy.example.com"
	want.Server.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.0.2.7/32")}
	want.WebhookIn.MaxBodyBytes, want.RateLimit.RL.Read.Burst, want.Sync.EventRetention = 2<<20, 10, 168*time.Hour
	want.Complete()

	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }
	for name, file := range map[string]string{
		"plain":          sample,
		"BOM and CRLF":   "\uFEFF" + with("\n", "\r\n"),
		"UTF-16":         string(wide),
		"dotted keys":    with("ratelimit:\n  rl:\n    read:\n      burst", "ratelimit.rl:\n  read.burst"),
		"quoted numbers": with("burst: 10", `burst: "10"`, "2MiB", "'2097152'"),
		"leading zero":   with("burst: 10", "burst: 010", "2MiB", "2_097_152"),
		"other units":    with("2MiB", "2048 kib", "7d", "168h"),
		"commas":         with("\n    - 10.0.0.0/8\n    -", " 10.1.2.3/8,"),
		"documents":      "---\n" + with("sync:", "---\nsync:") + "---\n",
		"empty values":   sample + "log:\nthread:\n  title_max_chars:\nserver.role: ''\n",
		"anchors":        with("burst: 10", "burst: &n 10") + "ratelimit.rl.public_auth.burst: *n\n",
	} {
		if got, err := load(t, file); err != nil || diff(want, got) != "" {
			t.Errorf("%s: %v %s", name, err, diff(want, got))
		}
	}

	got := mustLoad(t, "server: {listen_addr: ':1', role: api, trusted_proxies: ['::1']}",
		"BOTHY_DATA_DIR=~/chat", "BOTHY_SERVER_LISTEN_ADDR=0.0.0.0:80\r", "BOTHY_SERVER_ROLE=",
		"BOTHY_SERVER_PUBLIC_URL=https://bothy.example.com", "BOTHY_SERVER_TRUSTED_PROXIES=10.0.0.0/8, 192.0.2.7,",
		"BOTHY_WEBHOOK_IN_MAX_BODY_BYTES=2Mi", "BOTHY_RATELIMIT_RL_READ_BURST=10", "BOTHY_SYNC_EVENT_RETENTION=168h")
	if d := diff(want, got); d != "" {
		t.Errorf("environment over file: %s", d)
	}
}

func TestEveryFormatCanBeSwitchedOff(t *testing.T) {
	for _, c := range []Config{mustLoad(t, "webhook_in.formats_enabled: []"), mustLoad(t, "", "BOTHY_WEBHOOK_IN_FORMATS_ENABLED=")} {
		if len(c.WebhookIn.FormatsEnabled) != 0 {
			t.Errorf("enabled: %v", c.WebhookIn.FormatsEnabled)
		}
	}
}

func TestOtherVariablesAreLeftAlone(t *testing.T) {
	mustLoad(t, "auth.token_pepper_ref: env:BOTHY_AUTH_PEPPER", "BOTHY_AUTH_PEPPER=x", "BOTHY_TOKEN=x", "BOTHY_SERVER=x",
		"BOTHY_PASSWORD=x", "BOTHY_WEBHOOK_URL=x", "BOTHY_CONFIG=x", "BOTHY_TEST_DATABASE_URL=x", "BOTHY_SERVICE_HOST=x", "DATABASE_URL=x", "odd")
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ input, want string }{
		{"BOTHY_DATABASE_URI=postgres://a:EXAMPLE@db", "unknown variable BOTHY_DATABASE_URI; did you mean BOTHY_DATABASE_URL?"},
		{"BOTHY_DATADIR=/d", "did you mean BOTHY_DATA_DIR?"},
		{"BOTHY_DATABASE_URL=postgres://a:EXAMPLE@db:port/x", "BOTHY_DATABASE_URL: database.url must be a PostgreSQL URL"},
		{"BOTHY_DATABASE_URL=mysql://a:EXAMPLE@db/x", "database.url must be"},
		{`BOTHY_DATABASE_URL="postgres://a:EXAMPLE@db/x?sslmode=disable"`, "database.url must be"},
		{"database.url: jdbc:postgresql://db/x?password=EXAMPLE", "database.url must be"},
		{"BOTHY_RATELIMIT_REDIS_URL=:EXAMPLE@cache", "ratelimit.redis_url must be"},
		{"BOTHY_AUTH_TOKEN_PEPPER_REF=EXAMPLE", "not the key itself"},
		{"BOTHY_SERVER_PUBLIC_URL=https://a:EXAMPLE@example.com", "without credentials"},
		{"BOTHY_SERVER_PUBLIC_URL=bothy.example.com", "server.public_url must be an http"},
		{"BOTHY_SERVER_LISTEN_ADDR=8080", "a host and a port"},
		{"BOTHY_SERVER_LISTEN_ADDR=:8080", "server.public_url must be set"},
		{"BOTHY_SERVER_LISTEN_ADDR=[::]:8080", "server.public_url must be set"},
		{"BOTHY_SERVER_LISTEN_ADDR=127.0.0.1:8081", "server.listen_addr and server.internal_listen_addr"},
		{"server:\n  listen_adr: x", "bothy.yaml:2: unknown key server.listen_adr; did you mean server.listen_addr?"},
		{"server:\npublic_url: x", "did you mean server.public_url?"},
		{"servr:\n  role: api", "did you mean server?"},
		{"server: {role: api}\nserver.role: all", "bothy.yaml:2: server.role is set on line 1 already"},
		{"server:\n\trole: api", "tabs"},
		{"database:\n  url:postgres://a:EXAMPLE@db", "space after the colon"},
		{"database: {url:postgres://a:EXAMPLE@db}", "unknown key database.url..."},
		{"database.url: *EXAMPLE", "quote"},
		{"server.role: [api]", "server.role takes a value"},
		{"webhook.allowed_hosts:\n- ci.example.com: 8443", "each entry of webhook.allowed_hosts"},
		{"server.role: wroker", "did you mean worker?"},
		{"log.level: warning", "did you mean warn?"},
		{"auth.session_ttl: 60", "with its unit"},
		{"auth.session_ttl: -1h", "above 0"},
		{"http.max_json_body_bytes: 1M", "http.max_json_body_bytes must be a size"},
		{"http.max_json_body_bytes: 99999999999999999999GiB", "must be a size"},
		{"message.max_content_bytes: 65.536", "must be a size"},
		{"message.max_content_bytes: 1.5", "must be a size"},
		{"ratelimit.rl.read.burst: 0", "from 1"},
		{"telemetry.trace_sample_ratio: NaN", "from 0 to 1"},
		{"egress.allowed_cidrs: [10.0.0.0/8, 10.0.0.0/33]", "egress.allowed_cidrs entry 2 must be"},
		{"webhook_in.formats_enabled: [native, slak]", "did you mean slack?"},
		{"webhook_in.formats_enabled: [native, native]", "entry 2 repeats entry 1"},
		{"server.tls_cert_file: a.pem", "server.tls_key_file"},
		{"database.listen_url: postgres://db.example.com", "needs database.url"},
		{"webhook.retry_backoff_base: 2h", "webhook.retry_backoff_cap"},
		{"sync.event_retention: 1h", "webhook.retry_max_age"},
		{"webhook_in.max_body_bytes: 65MiB", "http.max_buffered_body_bytes"},
		{"http.max_json_body_bytes: 65MiB", "http.max_buffered_body_bytes"},
		{"message.queue_max_bytes: 1KiB", "message.max_content_bytes"},
	} {
		file, variable := c.input, ""
		if strings.HasPrefix(c.input, envPrefix) {
			file, variable = "", c.input
		}
		if _, err := load(t, file, variable); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "EXAMPLE") {
			t.Errorf("%q gave %v, want %q", c.input, err, c.want)
		}
	}
}

func TestValidateJudgesFieldsSetInCode(t *testing.T) {
	c := Default()
	c.Server.Role, c.Message.QueueMaxItems = "boss", 0
	if err := c.Validate(); err == nil || !strings.Contains(err.Error(), "server.role") || !strings.Contains(err.Error(), "message.queue_max_items") {
		t.Errorf("got %v", err)
	}
}

func TestUserDataDir(t *testing.T) {
	if got := (environment{"HOME": "/home/alex", "XDG_DATA_HOME": "/x"}).userDataDir(); got != "/x/bothy" {
		t.Error(got)
	}
	if got := (environment{"HOME": "/home/alex", "XDG_DATA_HOME": "x"}).userDataDir(); !strings.HasPrefix(got, "/home/alex/") {
		t.Error(got)
	}
}

func TestReferenceIsCurrentAndItsExampleLoads(t *testing.T) {
	if page, err := os.ReadFile("../../../docs/configuration.md"); string(page) != Reference() {
		t.Errorf("run go generate ./server/ops/config (%v)", err)
	}
	_, example, _ := strings.Cut(Reference(), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if c := mustLoad(t, example); len(c.Webhook.AllowedHosts) != 2 {
		t.Errorf("hosts: %v", c.Webhook.AllowedHosts)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(sample, "BOTHY_HTTP_READ_TIMEOUT=1d")
	f.Add("ratelimit: &a {rl: *a}", "BOTHY_WEBHOOK_IN_MAX_BODY_BYTES=1.5MB")
	f.Fuzz(func(t *testing.T, file, variable string) {
		if c, err := load(t, file, variable); err == nil && (c.Validate() != nil || c.Auth.TokenPepperRef == "") {
			t.Errorf("loaded an unusable configuration: %+v", c)
		}
	})
}
