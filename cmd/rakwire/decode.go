package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/rakwire/rakwire/cmd/rakwire/internal/decodecmd"
)

// longestHexLine holds the largest UDP datagram in any spelling.
const longestHexLine = 1 << 20

type decodeCommand struct {
	Hex []string `arg:"" optional:"" name:"hex" help:"One datagram or message, in one argument or many. Without any, each line of standard input is one."`

	As   decodecmd.Kind `default:"auto" enum:"auto,raknet,kcp,kcp-plaintext,kcp-encrypted,message" placeholder:"KIND" help:"What the input is: ${enum}. The default, auto, guesses."`
	JSON bool           `help:"Print one JSON object for each input."`

	data []byte // nil for standard input
}

func (c *decodeCommand) AfterApply() error {
	if len(c.Hex) == 0 || slices.Equal(c.Hex, []string{"-"}) {
		return nil
	}
	var fault *decodecmd.Fault
	if c.data, fault = decodecmd.ParseHex(strings.Join(c.Hex, " ")); fault != nil {
		return fault
	}
	return nil
}

func (c *decodeCommand) Run() error {
	if c.data == nil {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			fmt.Fprintln(os.Stderr, "Paste hex, one datagram or message a line.")
		}
		return c.decodeLines(os.Stdin)
	}
	report := decodecmd.Explain(c.data, c.As)
	if err := c.print(&report); err != nil || report.Error == nil {
		return err
	}
	return fmt.Errorf("the input is broken %w", report.Error)
}

func (c *decodeCommand) decodeLines(source io.Reader) error {
	// With room for a line's ends, one that readLine has cut is always too long.
	reader := bufio.NewReaderSize(source, longestHexLine+len(byteOrderMark+"\r\n"))
	var inputs, broken, number int
	var first, readErr error
	for readErr == nil {
		var text string
		text, readErr = readLine(reader)
		if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
			return errors.New("standard input is UTF-16; save it as UTF-8")
		}
		lines := []string{text}
		if len(text) <= longestHexLine {
			lines = strings.Split(strings.TrimRight(text, "\r"), "\r") // a lone CR must not join two inputs
		}
		for _, line := range lines {
			number++
			if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
				continue
			}
			report := c.explainLine(line)
			report.Line = number
			if inputs++; report.Error != nil {
				if broken++; first == nil {
					first = fmt.Errorf("line %d, %w", number, report.Error)
				}
			}
			if err := c.print(&report); err != nil {
				return err
			}
		}
	}
	switch {
	case !errors.Is(readErr, io.EOF):
		return fmt.Errorf("standard input cannot be read: %w", readErr)
	case inputs == 0:
		return errors.New("nothing to decode: give hex as arguments, or as lines on standard input")
	case broken > 0:
		return fmt.Errorf("broken inputs: %d of %d; the first is %w", broken, inputs, first)
	}
	return nil
}

func (c *decodeCommand) explainLine(line string) decodecmd.Report {
	data, fault := decodecmd.ParseHex(line)
	if len(line) > longestHexLine {
		fault = &decodecmd.Fault{Cause: fmt.Sprintf("the line is longer than %d bytes", longestHexLine)}
	}
	if fault != nil {
		return decodecmd.Report{Fields: []decodecmd.Field{}, Error: fault}
	}
	return decodecmd.Explain(data, c.As)
}

func (c *decodeCommand) print(report *decodecmd.Report) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(report)
	}
	table := report.Table()
	if report.Line != 0 {
		table += "\n"
	}
	_, err := os.Stdout.WriteString(table)
	return err
}
