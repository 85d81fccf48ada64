package main

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/windows"
)

func standardInput() io.Reader { return os.Stdin }

func readerLeft(err error) bool {
	return errors.Is(err, windows.ERROR_NO_DATA) || errors.Is(err, windows.ERROR_BROKEN_PIPE)
}
