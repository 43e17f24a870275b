package server_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders of the module from the top down. A package may import its own layer and those
// below. It belongs to the nearest folder that is named here.
var layers = [][]string{
	{"cmd", "proto", "docs", "server/servertest", "server/chaostest", "server/upgradetest", "server/outgoing/outgoingtest"},
	{"server"},
	{"server/api", "server/ops/config"},
	{"server/ops"},
	{"server/incoming", "server/outgoing", "server/agents"},
	{"server/apps", "server/chat"},
	{"server/access", "server/store", "server/ops/telemetry", "migrations"},
	{"gateway"},
	{"gen", "server/base", "server/api/admission", "server/api/call"},
}

const firstDomain, lastDomain = 3, 6

func layerOf(dir string) int {
	for folder := dir; folder != "."; folder = path.Dir(folder) {
		if folder == "server" && dir != folder {
			break // A new package must be given its place.
		}
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, folder) }); i >= 0 {
			return i
		}
	}
	return -1
}

func under(dir string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(dir+"/", folder+"/") })
}

// forbidden says why the package in dir must not have an import, or nothing if it may.
func forbidden(dir, imported string) string {
	from := layerOf(dir)
	own, ours := strings.CutPrefix(imported, "example.com/bothy/")
	switch {
	case from < 0:
		return "the package is in no layer"
	case firstDomain <= from && from <= lastDomain && under(own, "google.golang.org/grpc", "gen/bothy", "gateway"):
		return "domains know no transport"
	case under(dir, "gateway") && under(own, "gen/db", "github.com/jackc"):
		return "the gateway reaches the core through generated clients only"
	case ours && layerOf(own) < from:
		return "imports point down"
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	module, imports := os.DirFS(".."), 0
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("..", name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imports++
			if why := forbidden(path.Dir(name), strings.Trim(spec.Path.Value, `"`)); why != "" {
				t.Errorf("%s imports %s: %s", name, spec.Path.Value, why)
				break
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("found %d imports: %v", imports, err)
	}
}
