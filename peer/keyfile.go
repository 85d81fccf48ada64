package peer

import (
	"crypto/ecdh"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	keyFileLabel   = "rakwire-server-key"
	keyFileVersion = "1"
	// largestKeyFile stops a wrong path, such as a device, from being read without end.
	largestKeyFile = 4096
)

// LoadOrCreateKey reads the key file at path. If there is none it creates one,
// readable by its owner only. It never overwrites a file.
//
// The file is text: "rakwire-server-key", the version 1, the private key and the
// public key, apart by white space. The keys are in hex.
func LoadOrCreateKey(path string) (*Key, error) {
	key, err := loadKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		// If another process creates it first, both use that one's key.
		if err = createKeyFile(path, NewKey()); err == nil || errors.Is(err, fs.ErrExist) {
			key, err = loadKey(path)
		}
	}
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, fmt.Errorf("key file %q: %w", path, err)
	}
	return key, nil
}

func loadKey(path string) (*Key, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, largestKeyFile))
	if err != nil {
		return nil, err
	}
	return parseKeyFile(string(text))
}

func parseKeyFile(text string) (*Key, error) {
	fields := strings.Fields(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case len(fields) == 0:
		return nil, errors.New("it is empty; remove it to have a new key made")
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return nil, errors.New("it is in UTF-16; save it as UTF-8")
	case len(fields) < 2 || fields[0] != keyFileLabel:
		return nil, fmt.Errorf("it does not start with %q and a version", keyFileLabel)
	case fields[1] != keyFileVersion:
		return nil, fmt.Errorf("its format is version %.8q, and this program reads version %s", fields[1], keyFileVersion)
	case len(fields) != 4:
		return nil, errors.New("it must hold a private key, a public key and nothing else")
	}
	secret, err := parseHexKey(fields[2])
	if err != nil {
		return nil, fmt.Errorf("its private key is damaged: %w", err)
	}
	private, err := ecdh.X25519().NewPrivateKey(secret[:])
	if err != nil {
		return nil, err
	}
	// Any 32 bytes are a private key, so only this shows that they are the ones written.
	key := &Key{private}
	if public, err := ParsePublicKey(fields[3]); err != nil || public != key.Public() {
		return nil, errors.New("it is damaged: its two keys do not match")
	}
	return key, nil
}

// createKeyFile links a finished file into place, so that no reader and no crash meets half of one.
func createKeyFile(path string, key *Key) error {
	text := fmt.Sprintf("%s %s\n%x\n%s\n", keyFileLabel, keyFileVersion, key.private.Bytes(), key.Public())
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".rakwire-key-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := writeAndClose(temp, text); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Some file systems have no hard links.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return writeAndClose(f, text)
}

func writeAndClose(f *os.File, text string) error {
	_, err := f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}
