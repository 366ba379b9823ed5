// Example finds a square root by bisection. Each step is a task, made from the
// result of the one before.
//
//	salvo run --open --job-dir search.salvo &
//	go run ./producer/example search.salvo
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"

	"salvo/producer"
	"salvo/schema"
)

const square = 1764

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: example JOB")
	}
	if err := search(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func search(ctx context.Context, path string) error {
	job, err := producer.Open(ctx, path)
	if err != nil {
		return err
	}
	defer job.Close()

	low, high := 0, 100
	for low < high {
		guess := (low + high) / 2
		text, err := outputOf(ctx, job, fmt.Sprintf("name=guess.%d expr %[1]d %s %[1]d", guess, producer.Quote("*")))
		if err != nil {
			return err
		}
		value, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return err
		}
		if value < square {
			low = guess + 1
		} else {
			high = guess
		}
	}
	fmt.Printf("the square root of %d is %d\n", square, low)
	return job.CloseJob(ctx)
}

// outputOf runs one task, and returns its stdout.
func outputOf(ctx context.Context, job *producer.Job, task string) (string, error) {
	ids, err := job.Add(ctx, task)
	if err != nil {
		return "", err
	}
	var stdout strings.Builder
	for result, err := range job.Results(ctx, ids...) {
		if err != nil {
			return "", err
		}
		if result.Status != schema.Success {
			return "", fmt.Errorf("task %d ended as %s", result.ID, result.Status)
		}
		if err := job.Output(result, &stdout, io.Discard); err != nil {
			return "", err
		}
	}
	return stdout.String(), nil
}
