package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// spell writes a type as a caller knows it: by its public name, and without the names of parameters.
func (l *listing) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		var args []string
		for arg := range t.TypeArgs().Types() {
			args = append(args, l.spell(arg))
		}
		return l.publicName(t.Obj()) + bracketed(args)
	case *types.Basic:
		return types.Typ[t.Kind()].Name() // byte and uint8 are one type
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", l.spell(t.Key()), l.spell(t.Elem()))
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.spell(t.Elem())
	case *types.Signature:
		return "func" + l.typeParams(t.TypeParams()) + l.signature(t)
	default:
		return strings.ReplaceAll(types.TypeString(t, l.path), "interface{}", "any")
	}
}

func (l *listing) publicName(name *types.TypeName) string {
	if alias := l.aliases[name]; alias != nil {
		name = alias
	} else if l.hidden(name) && !slices.Contains(l.unnamed, name) {
		l.unnamed = append(l.unnamed, name)
	}
	if name.Pkg() == nil || name.Pkg() == l.current {
		return name.Name()
	}
	return l.path(name.Pkg()) + "." + name.Name()
}

func (l *listing) path(p *types.Package) string { return strings.TrimPrefix(p.Path(), l.module+"/") }

func (l *listing) signature(s *types.Signature) string {
	params, results := l.tuple(s.Params()), l.tuple(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (l *listing) tuple(t *types.Tuple) (spelled []string) {
	for v := range t.Variables() {
		spelled = append(spelled, l.spell(v.Type()))
	}
	return spelled
}

func (l *listing) typeParams(list *types.TypeParamList) string {
	var params []string
	for p := range list.TypeParams() {
		params = append(params, p.Obj().Name()+" "+l.spell(p.Constraint()))
	}
	return bracketed(params)
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}
