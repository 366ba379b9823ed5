package calls

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/coordinator"
	"salvo/internal/input/taskfile"
	"salvo/internal/store/blobs"
	"salvo/internal/wake"
	"salvo/producer/intake"
	"salvo/schema"
)

const (
	// batchBytes is about the most text that is added at once.
	batchBytes = 64 << 10
	// restoreEvery is how soon the job's views count a result from an earlier run.
	restoreEvery = 250 * time.Millisecond
)

// Config joins a Server to its script.
type Config struct {
	Requests io.Reader
	Results  io.Writer
	Answers  io.WriteCloser
	// Salt has the job's flags that change what a call computes.
	Salt string
	// SameRun is set if the job's last start was for this same run of the script. Its results have been
	// used, so they count for the job and are given to no further call.
	SameRun bool
	// Gone is called if the script goes away, and has not closed the job.
	Gone func()
}

// Server serves one script for one start of a job.
type Server struct {
	config  Config
	job     *coordinator.Scripted
	files   *private
	earlier *earlier

	// These belong to the goroutine that reads requests.
	blobs   *blobs.Store
	count   uint32 // of calls
	ids     pairs  // for the number of each call, but for those in batch
	batch   []newTask
	weight  int
	scratch []byte

	started, reusedMore, ended, pushed chan struct{}
	restoreTurn                        chan struct{}

	mu         sync.Mutex
	numbers    pairs // for the id of each task of this run
	reused     pairs // from numbers to the earlier tasks whose results are yet to be sent
	unrestored *roaring.Bitmap
}

// newTask is a call that must run. Its name will be its stage and its id.
type newTask struct{ stage, rest string }

// NewServer returns a Server whose Start is for coordinator.Config.Script.
func NewServer(config Config) *Server {
	return &Server{
		config: config, unrestored: roaring.New(), restoreTurn: make(chan struct{}, 1),
		started: make(chan struct{}), reusedMore: make(chan struct{}, 1), ended: make(chan struct{}), pushed: make(chan struct{}),
	}
}

// Start serves the script in the background.
func (s *Server) Start(job *coordinator.Scripted) {
	s.job = job
	close(s.started)
	go func() {
		defer close(s.pushed)
		if err := s.open(); err != nil {
			job.Fail(err)
			return
		}
		defer s.files.Close()
		go func() {
			s.stopFor(s.serve())
			// The script must not be left waiting on either pipe, or it might take no more results.
			_ = s.config.Answers.Close()
			_, _ = io.Copy(io.Discard, s.config.Requests)
		}()
		s.stopFor(s.push())
	}()
}

// End returns once the script has been sent the last results. The job must have started, and ended.
func (s *Server) End() {
	close(s.ended)
	<-s.pushed
}

// Abandon stops the job because its script has gone. Any goroutine may call it, also before Start.
func (s *Server) Abandon() {
	select {
	case <-s.started:
		s.job.Fail(errors.New("its script has ended"))
	default:
	}
	s.config.Gone()
}

func (s *Server) open() (err error) {
	if s.files, err = openPrivate(s.job.Dir.Path); err != nil {
		return err
	}
	if s.blobs, err = blobs.Open(s.job.Blobs); err != nil {
		return err
	}
	used := roaring.New()
	if s.config.SameRun {
		used = s.job.Previous
	}
	if s.earlier, err = readEarlier(s.job.Journal, s.files, used); err != nil {
		return err
	}
	for id := range roaring.Values(used) {
		if s.job.Status(id) != "" {
			s.unrestored.Add(id)
		}
	}
	if err := s.restore(); err != nil {
		return err
	}
	return writeAnswer(s.config.Answers, []byte(s.job.Dir.Path))
}

func (s *Server) stopFor(err error) {
	switch {
	case err == nil, errors.Is(err, intake.ErrEnding):
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.EPIPE):
		_ = s.restore() // the next run does not rely on it
		s.Abandon()
	default:
		s.job.Fail(err)
	}
}

// serve returns only with an error, which at the latest is the end of the requests.
func (s *Server) serve() error {
	defer s.earlier.pack.Close()
	in := bufio.NewReaderSize(s.config.Requests, 256<<10)
	for {
		if in.Buffered() == 0 || s.weight > batchBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
		kind, size, err := readHeader(in)
		if err == nil {
			err = s.handle(kind, size, in)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Server) handle(kind byte, size int64, in io.Reader) error {
	if kind == putBlob {
		var hash blobs.Hash
		if _, err := io.ReadFull(in, hash[:]); err != nil {
			return err
		}
		return s.blobs.Put(hash, size-int64(len(hash)), in)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(in, body); err != nil {
		return err
	}
	if kind == addCall || kind == addCommand {
		return s.add(string(body), kind == addCommand)
	} else if err := s.flush(); err != nil {
		return err
	}
	switch kind {
	case askOptions:
		return writeAnswer(s.config.Answers, []byte(formatOptions(string(body))))
	case askBegun:
		return s.pick(body, s.job.Begun)
	case askCancel:
		return s.pick(body, s.job.CancelWaiting)
	case closeJob:
		return cmp.Or(s.restore(), s.job.Intake.Close())
	}
	return fmt.Errorf("the script sent a message of the unknown kind %q", kind)
}

// pick answers with those of some calls whose tasks choose returns.
func (s *Server) pick(numbers []byte, choose func(*roaring.Bitmap) *roaring.Bitmap) error {
	ids := roaring.New()
	for rest := numbers; len(rest) >= 8; rest = rest[8:] {
		if id, found := s.ids.get(le.Uint64(rest)); found {
			ids.Add(id)
		}
	}
	ids = choose(ids)
	var chosen []byte
	for rest := numbers; len(rest) >= 8; rest = rest[8:] {
		if id, _ := s.ids.get(le.Uint64(rest)); ids.Contains(id) {
			chosen = append(chosen, rest[:8]...)
		}
	}
	return writeAnswer(s.config.Answers, chosen)
}

// add gives a call the result of an earlier run, or else puts it in the batch.
func (s *Server) add(body string, isCommand bool) error {
	c, err := parseCall(body)
	if err != nil {
		return err
	}
	dependsOn, parents, err := s.findParents(c.parents)
	if err != nil {
		return err
	}
	// With the ids of its parents in its key, a call runs again whenever one of those does.
	s.scratch = append(append(append(s.scratch[:0], c.key[:]...), s.config.Salt...), parents...)
	sum := sha256.Sum256(s.scratch)
	k := key(sum[:])
	if id := s.earlier.take(k, func(id uint32) bool { return s.job.Status(id) == schema.Success }); id > 0 {
		return s.reuse(id)
	}
	option := commandOption + keyText.EncodeToString(k[:])
	if !isCommand {
		places, err := s.findBlobs(c.blobs)
		if err != nil {
			return err
		}
		option = callOption + keyText.EncodeToString(k[:]) + " " + c.payload + " " + places + " " + cmp.Or(parents, "-") + "'"
	}
	rest := option + " " + c.options + dependsOn + "cmd= " + oneLine(c.text)
	s.batch, s.weight = append(s.batch, newTask{c.stage, rest}), s.weight+len(rest)
	return nil
}

func oneLine(command string) string {
	if strings.ContainsAny(command, "\r\n") {
		return "eval " + taskfile.Quote(command)
	}
	return command
}

// findParents returns a call's depends-on=, and its parents' ids, each before a comma.
func (s *Server) findParents(list string) (option, ids string, err error) {
	if list == "" {
		return "", "", nil
	}
	var names, numbers []byte
	for parent := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		stage, text, _ := strings.Cut(parent, ".")
		number, err := strconv.ParseUint(text, 10, 32)
		if err == nil && number >= uint64(s.count) {
			err = s.flush()
		}
		id, found := s.ids.get(number)
		if err != nil || !found {
			return "", "", cmp.Or(err, fmt.Errorf("the script named the unknown call %q", parent))
		}
		names, numbers = fmt.Appendf(names, ",%s.%d", stage, id), fmt.Appendf(numbers, "%d,", id)
	}
	return "depends-on=" + string(names[1:]) + " ", string(numbers), nil
}

// findBlobs returns PLACE:CHECK for each hash, and a comma. The check is the start of the hash.
func (s *Server) findBlobs(list string) (string, error) {
	places := s.scratch[:0]
	for text := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		var hash blobs.Hash
		if len(text) == hex.EncodedLen(len(hash)) {
			_, _ = hex.Decode(hash[:], []byte(text)) // a bad one is not found
		}
		at, found := s.blobs.Find(hash)
		if !found {
			return "", fmt.Errorf("the script named the unknown blob %q", text)
		}
		places = append(append(append(strconv.AppendInt(places, at, 10), ':'), text[:8]...), ',')
	}
	return string(places), nil
}

// flush adds the batch to the job.
func (s *Server) flush() error {
	if len(s.batch) == 0 {
		return nil
	} else if err := s.blobs.Sync(); err != nil {
		return err
	}
	return s.job.Intake.AddUnsynced(func(first uint64) []schema.Line {
		lines := make([]schema.Line, len(s.batch))
		s.mu.Lock()
		defer s.mu.Unlock()
		for i, task := range s.batch {
			id := first + uint64(i)
			s.ids.add(s.count, uint32(id))
			s.numbers.add(uint32(id), s.count)
			s.count++
			lines[i] = schema.Line{Number: int64(s.count), Text: "name=" + task.stage + "." + strconv.FormatUint(id, 10) + task.rest}
			if len(lines[i].Text) > taskfile.MaxLine {
				lines[i] = taskfile.Overlong(lines[i].Number, []byte(lines[i].Text))
			}
		}
		clear(s.batch)
		s.batch, s.weight = s.batch[:0], 0
		return lines
	})
}

func (s *Server) reuse(id uint32) error {
	if err := s.flush(); err != nil { // the calls before it get their numbers
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids.add(s.count, id)
	s.reused.add(s.count, id)
	s.count++
	if s.unrestored.IsEmpty() {
		time.AfterFunc(restoreEvery, func() { s.stopFor(s.restore()) })
	}
	s.unrestored.Add(id)
	wake.Up(s.reusedMore)
	return nil
}

// restore returns once all tasks whose results were reused count for the job again.
func (s *Server) restore() error {
	s.restoreTurn <- struct{}{}
	defer func() { <-s.restoreTurn }()
	s.mu.Lock()
	ids := s.unrestored
	s.unrestored = roaring.New()
	s.mu.Unlock()
	if ids.IsEmpty() {
		return nil
	}
	return s.job.Intake.Restore(ids)
}
