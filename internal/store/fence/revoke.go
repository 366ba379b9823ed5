package fence

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Others returns the tokens of the other holders that have a folder among the directory's entries.
func (f *Fence) Others(entries []fs.DirEntry) (tokens []string) {
	for _, entry := range entries {
		if !entry.IsDir() || entry.Name() == filepath.Base(f.folder) {
			continue
		}
		// The directory may hold a user's folders too, whose names end in no token.
		for _, prefix := range []string{heldPrefix, revokedPrefix} {
			if token, found := strings.CutPrefix(entry.Name(), prefix); found && isToken(token) {
				tokens = append(tokens, token)
			}
		}
	}
	return tokens
}

// isToken reports whether a word is like those of rand.Text.
func isToken(word string) bool {
	return len(word) >= 26 && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// MayWrite reports whether another holder is neither revoked nor done. One is done once
// it is removing the file at last.
func (f *Fence) MayWrite(token, last string) bool {
	folder := filepath.Join(filepath.Dir(f.folder), heldPrefix+token)
	if _, err := os.Lstat(filepath.Join(folder, filepath.Base(last))); err == nil {
		return false
	}
	_, err := os.Lstat(folder)
	return !errors.Is(err, fs.ErrNotExist)
}

// Revoke takes from another holder its means to replace and remove files.
func (f *Fence) Revoke(token string) error {
	dir := filepath.Dir(f.folder)
	revoked := filepath.Join(dir, revokedPrefix+token)
	// The rename works also on a folder that is being filled, or is another user's.
	if err := os.Rename(filepath.Join(dir, heldPrefix+token), revoked); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.RemoveAll(revoked) // the next holder tries again
	return nil
}

// Detach replaces a file, if there is one, with a copy that no former holder has open.
func (f *Fence) Detach(path string) error {
	old, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer old.Close()
	info, err := old.Stat()
	if err != nil {
		return err
	}
	draft, err := os.OpenFile(f.Draft(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return f.explain(err)
	}
	defer draft.Close()
	_ = draft.Chmod(info.Mode().Perm()) // past the umask, on a file system that has modes
	if _, err := io.Copy(draft, io.LimitReader(old, info.Size())); err != nil {
		return err
	}
	if err := draft.Sync(); err != nil {
		return err
	}
	return f.Commit(path)
}
