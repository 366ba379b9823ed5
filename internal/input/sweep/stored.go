package sweep

import "github.com/vmihailenco/msgpack/v5"

// Encode returns the input as a job's settings keep it. The names of the fields of Input and
// Spec are part of that format.
func (in Input) Encode() []byte {
	data, _ := msgpack.Marshal(in) // it holds only text and flags
	return data
}

// DecodeInput reads what Encode wrote. It returns nil if the settings hold no input.
func DecodeInput(data []byte) (in *Input, err error) {
	if len(data) > 0 {
		err = msgpack.Unmarshal(data, &in)
	}
	return in, err
}
