//go:build extended

package packaging

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"example.com/bothy/server/ops/config"
)

func TestThePackageRunsAsItsUnitSays(t *testing.T) {
	t.Parallel()
	released(t)
	deb, root := filepath.Join(dist, "bothy_"+version+"_"+runtime.GOARCH+".deb"), openDir(t)
	shell(t, "dpkg-deb", "--raw-extract", deb, root)
	wantText(t, read(t, root+"/DEBIAN/control"), "Version: 1.2.3~rc.1\n", "Architecture: "+runtime.GOARCH)
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		shell(t, "sh", "-n", root+"/DEBIAN/"+script)
	}

	unit := read(t, root+"/usr/lib/systemd/system/bothy.service")
	command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)$`).FindStringSubmatch(unit)[1])
	wantText(t, read(t, root+"/DEBIAN/conffiles"), command[len(command)-1])
	for i, word := range command {
		if filepath.IsAbs(word) {
			command[i] = root + word
		}
	}
	settings := command[len(command)-1]
	cfg, err := config.Load(settings, nil)
	check(t, err)
	wantText(t, unit, "\nStateDirectory="+strings.TrimPrefix(cfg.DataDir, "/var/lib/")+"\n")

	h := ordinaryHost(t, command[0])
	if info, _ := os.Stat(settings); info.Mode().Perm() != 0o640 {
		t.Errorf("the settings have the mode %v", info.Mode())
	}
	if h.user != nil { // As postinst does.
		check(t, os.Chown(settings, 0, nobody))
	}
	h.with("BOTHY_DATA_DIR=" + h.dataDir()).mainJob(command[1:]...)
}
