package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// sample is an internal package, and then one that imports it.
const sample = `package core
type Stats struct { Sent int; spare int }
func (s Stats) Total() int { return 0 }
type Secret struct { Code int }
---
package game
import "m/internal/core"
type Stats = core.Stats
const Most = 32
var Limit uint16
type base struct { Depth int }
func (*base) Close() {}
type Server struct { base; Name string }
type Sink interface { Put([]byte) }
func Open(address string, ports ...int) *core.Secret { return nil }
func First[T any](all []T) {}
`

type onePackage struct{ *types.Package }

func (p onePackage) Import(string) (*types.Package, error) { return p.Package, nil }

func linesOf(t *testing.T, source string) []string {
	var p *types.Package
	for i, text := range strings.Split(source, "---") {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", text, 0)
		if err == nil {
			p, err = (&types.Config{Importer: onePackage{p}}).Check([]string{"m/internal/core", "m/game"}[i], files, []*ast.File{file}, nil)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return describe("m", []*types.Package{p})
}

func TestOnlyABreakRemovesALine(t *testing.T) {
	before := linesOf(t, sample)
	for _, c := range []struct{ from, to, gone string }{
		{"Sent int", "Sent int64", "game Stats.Sent: field int"},
		{"(s Stats)", "(s *Stats)", "game Stats.Total: method() int"},
		{"spare int", "spare []int", "game Stats: comparable"},
		{"Code int", "code int", "internal/core Secret.Code: field int"},
		{"= 32", "= 31", "game Most: const untyped int = 32"},
		{"Limit uint16", "Limit uint32", "game Limit: var uint16"},
		{"Depth int", "depth int", "game Server.Depth: promoted field int"},
		{"Close()", "Stop()", "game Server.Close: pointer method()"},
		{"Put([]byte)", "Put([]byte); Flush()", "game Sink: type interface{Put}"},
		{"...int", "[]int", "game Open: func(string, ...int) *internal/core.Secret"},
		{"T any", "T comparable", "game First: func[T any]([]T)"},
		{"address string", "where string", ""},
		{"Name string", "Name, Motto string", ""},
		{"base", "root", ""},
	} {
		after := linesOf(t, strings.ReplaceAll(sample, c.from, c.to))
		gone := slices.DeleteFunc(slices.Clone(before), func(line string) bool { return slices.Contains(after, line) })
		if got := strings.Join(gone, "\n"); got != c.gone {
			t.Errorf("%q to %q removed %q, want %q", c.from, c.to, got, c.gone)
		}
	}
}
