package peer_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheREADMEsServerAndClientTalk(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds two programs")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	readme, err := os.ReadFile("../README.md")
	must(err)
	listings := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllSubmatch(readme, -1)
	if len(listings) != 2 {
		t.Fatalf("the README has %d Go listings", len(listings))
	}
	// The port stays taken until both are built.
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(err)
	defer socket.Close()
	var programs []*exec.Cmd
	for _, listing := range listings {
		dir := t.TempDir()
		source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "main.exe")
		must(os.WriteFile(source, bytes.ReplaceAll(listing[1], []byte("127.0.0.1:8011"), []byte(socket.LocalAddr().String())), 0o600))
		if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", binary, source).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		programs = append(programs, exec.CommandContext(t.Context(), binary))
	}
	socket.Close()
	server, client := programs[0], programs[1]
	must(server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // killed when the test's context ends
	if out, err := client.CombinedOutput(); err != nil || string(out) != "\"hello\" came back\n" {
		t.Errorf("the client printed %q: %v", out, err)
	}
}
