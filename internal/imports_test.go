// Package internal holds no code, only the rule on which of its packages may import which.
package internal

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	belowFeatures = "feature worker timeline session llm"
	anyFeature    = belowFeatures + " sandbox"
	wiring        = "*"
)

// mayImport has a row for each package and those beneath it, which may import
// each other. All may import text and secrets.
var mayImport = map[string]string{
	"text": "", "secrets": "", "llm": "", "protocol": "", "catalog": "", "places": "", "sandbox": "", "systemd": "",
	"manifest":    "catalog places",
	"tokenizer":   "llm",
	"providers":   "llm catalog tokenizer",
	"timeline":    "llm",
	"worker":      "llm timeline",
	"session":     "llm",
	"feature":     "llm worker session",
	"tools":       anyFeature,
	"compact":     anyFeature,
	"memory":      anyFeature,
	"mcp":         anyFeature,
	"permissions": anyFeature,
	"prompt":      anyFeature + " tools/files/nofollow",
	"pod":         belowFeatures + " protocol",
	"server":      "protocol",
	"schema":      "protocol",
	"hooks":       "protocol",
	"client":      "protocol",
	"tui":         "client",
	"acp":         "client",
	"scripted":    "llm catalog",
	"daemon":      wiring, "demo": wiring, "cli": wiring, "podtest": wiring,
	"cmd": "cli",
}

func TestImportsPointOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "podd/cmd/...", "podd/client/...", "podd/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	short := func(path string) (name, top string) {
		name = strings.TrimPrefix(strings.TrimPrefix(path, "podd/"), "internal/")
		top, _, _ = strings.Cut(name, "/")
		return name, top
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		_, from := short(paths[0])
		rule, known := mayImport[from]
		if !known && from != "internal" {
			t.Errorf("%s has no row", paths[0])
		}
		allowed := append(strings.Fields(rule), from, "text", "secrets")
		for _, path := range paths[1:] {
			if name, top := short(path); strings.HasPrefix(path, "podd/") && rule != wiring && !slices.Contains(allowed, top) && !slices.Contains(allowed, name) {
				t.Errorf("%s imports %s", paths[0], path)
			}
			// Their cost to a start is the terminal client's, and is measured by leaving that out.
			if strings.Contains(path, "charm") && from != "tui" {
				t.Errorf("%s imports %s, which is for the terminal client alone", paths[0], path)
			}
		}
	}
}
