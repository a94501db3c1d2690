package schema_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

// sourcePackage is the source of a Go package that has .sql files. Its methods evaluate the expressions that compose
// statements, since most packages are internal to a service and cannot be imported here.
type sourcePackage struct {
	// By name, such as "history".
	siblings map[string]*sourcePackage
	files    []*ast.File
	// The initializer of each package-level variable and constant, and the body of each function.
	declarations map[string]ast.Node
	// The name of the embedded file of each variable that has one, and the content of each .sql file.
	embeddedNames, sqlFiles map[string]string
}

var embedPattern = regexp.MustCompile(`//go:embed (\w+\.sql)\s+(?:var )?(\w+) `)

func loadPackage(t *testing.T, directory string) *sourcePackage {
	t.Helper()
	p := &sourcePackage{declarations: map[string]ast.Node{}, embeddedNames: map[string]string{}, sqlFiles: map[string]string{}}
	entries, err := os.ReadDir(directory)
	require.NoError(t, err)
	for _, entry := range entries {
		name := entry.Name()
		if strings.Contains(name, "_test.") || filepath.Ext(name) != ".go" && filepath.Ext(name) != ".sql" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(directory, name))
		require.NoError(t, err)
		if filepath.Ext(name) == ".sql" {
			p.sqlFiles[name] = string(content)
			continue
		}
		for _, match := range embedPattern.FindAllStringSubmatch(string(content), -1) {
			p.embeddedNames[match[2]] = match[1]
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, content, parser.SkipObjectResolution)
		require.NoError(t, err)
		p.files = append(p.files, file)
		ast.Inspect(file, p.addDeclaration)
	}
	return p
}

func (p *sourcePackage) addDeclaration(node ast.Node) (descend bool) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		if node.Recv == nil {
			p.declarations[node.Name.Name] = node.Body
		}
		return false
	case *ast.ValueSpec:
		for i, value := range node.Values {
			p.declarations[node.Names[i].Name] = value
		}
		return false
	}
	return true
}

// listStatements returns the value of every outermost expression that contains a named statement. Inside functions,
// only those that look a statement up by name are considered.
func (p *sourcePackage) listStatements() (statements []string) {
	for _, file := range p.files {
		for _, declaration := range file.Decls {
			_, isFunction := declaration.(*ast.FuncDecl)
			ast.Inspect(declaration, func(node ast.Node) bool {
				if _, isCall := node.(*ast.CallExpr); isFunction && !isCall {
					return true
				}
				sql, ok := p.evaluate(node)
				if ok && nameCommentPattern.MatchString(sql) {
					statements = append(statements, sql)
				}
				return !ok
			})
		}
	}
	slices.Sort(statements)
	return slices.Compact(statements)
}

// evaluate supports literals, package-level names, concatenation, strings.Replace and lookups of a named statement.
func (p *sourcePackage) evaluate(node ast.Node) (value string, ok bool) {
	switch node := node.(type) {
	case *ast.BasicLit:
		value, err := strconv.Unquote(node.Value)
		return value, err == nil
	case *ast.ParenExpr:
		return p.evaluate(node.X)
	case *ast.Ident:
		return p.evaluate(p.declarations[node.Name])
	case *ast.SelectorExpr:
		if name, isName := node.X.(*ast.Ident); isName && p.siblings[name.Name] != nil {
			return p.siblings[name.Name].evaluate(node.Sel)
		}
	case *ast.BinaryExpr:
		left, leftOK := p.evaluate(node.X)
		right, rightOK := p.evaluate(node.Y)
		return left + right, leftOK && rightOK && node.Op == token.ADD
	case *ast.CallExpr:
		return p.evaluateCall(node)
	}
	return "", false
}

func (p *sourcePackage) evaluateCall(call *ast.CallExpr) (value string, ok bool) {
	if function, isSelector := call.Fun.(*ast.SelectorExpr); isSelector && strings.HasPrefix(function.Sel.Name, "Replace") && len(call.Args) >= 3 {
		text, textOK := p.evaluate(call.Args[0])
		placeholder, placeholderOK := p.evaluate(call.Args[1])
		replacement, replacementOK := p.evaluate(call.Args[2])
		return strings.ReplaceAll(text, placeholder, replacement), textOK && placeholderOK && replacementOK
	}
	if len(call.Args) == 0 {
		return "", false
	}
	name, ok := p.evaluate(call.Args[len(call.Args)-1])
	if !ok {
		return "", false
	}
	reached := map[string]bool{}
	p.collectReferences(call, reached)
	for _, variable := range slices.Sorted(maps.Keys(reached)) {
		fileName := p.embeddedNames[variable]
		if content := p.sqlFiles[fileName]; strings.Contains(content, "-- name: "+name+"\n") {
			return p.lookUp(fileName, name), true
		}
	}
	return "", false
}

// collectReferences adds the names that node refers to, directly or through package-level declarations.
func (p *sourcePackage) collectReferences(node ast.Node, names map[string]bool) {
	ast.Inspect(node, func(node ast.Node) bool {
		if name, isName := node.(*ast.Ident); isName && !names[name.Name] {
			names[name.Name] = true
			if declaration := p.declarations[name.Name]; declaration != nil {
				p.collectReferences(declaration, names)
			}
		}
		return true
	})
}

var nameCommentPattern = regexp.MustCompile(`-- statement (\S+)\n`)

// lookUp returns a named statement, after a comment that nameCommentPattern matches.
func (p *sourcePackage) lookUp(fileName, name string) string {
	return "-- statement " + fileName + ":" + name + "\n" + postgres.Statements(p.sqlFiles[fileName])(name) + "\n"
}
