// Package sprotocmd holds the commands under "rakwire sproto".
package sprotocmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rakwire/rakwire/bitstream/sproto"
)

// Command is "rakwire sproto", for mounting in a kong grammar.
type Command struct {
	Check checkCommand `cmd:"" help:"Report the faults in schemas, or where two schemas disagree."`
	Gen   genCommand   `cmd:"" help:"Write Go types and protocol constants for a schema."`
}

// loadSchema returns bare sproto.Problems for a file that is read but faulty.
func loadSchema(path string) (*sproto.Schema, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError("read", path, err)
	}
	defer file.Close()
	// One byte more than Parse allows, so that it refuses instead of seeing a part.
	text, err := io.ReadAll(io.LimitReader(file, sproto.MaxSize+1))
	if err != nil {
		return nil, fileError("read", path, err)
	}
	return sproto.Parse(text)
}

func fileError(verb, path string, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fmt.Errorf("cannot %s %s: %w", verb, printable(path), err)
}

// printable quotes a file name that could steer a terminal or end a Go comment.
func printable(name string) string {
	if utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return name
	}
	return strconv.Quote(name)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
