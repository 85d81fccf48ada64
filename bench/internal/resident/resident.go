// Package resident reads how much memory a process holds. It needs Linux's /proc.
package resident

import (
	"fmt"
	"os"
)

// Bytes leaves out the program's own file, whose pages come in as its code is first run.
func Bytes(pid int) (int64, error) {
	path := fmt.Sprintf("/proc/%d/statm", pid)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	var size, resident, fromFiles int64
	if _, err := fmt.Sscan(string(text), &size, &resident, &fromFiles); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return (resident - fromFiles) * int64(os.Getpagesize()), nil
}
