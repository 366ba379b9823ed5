#!/bin/bash
# Makes up a genome, ref.fa, and for each sample its reads, reads/SAMPLE.fq.gz. Sample sN
# differs from the genome in one base, at position 100 * N + 200, for N up to 40.
#
#   ./make-reads.sh [SAMPLE...]    by default s01 to s04
set -euo pipefail

(($#)) || set -- s01 s02 s03 s04
mkdir -p reads
[[ -e ref.fa ]] || awk 'BEGIN {
	srand(1)
	print ">genome"
	for (i = 0; i < 5000; i++) printf "%s", substr("ACGT", int(rand() * 4) + 1, 1)
	print ""
}' >ref.fa

for sample; do
	awk -v at=$((100 * 10#${sample#s} + 200)) 'NR == 2 {
		genome = substr($0, 1, at - 1) substr("CGTA", index("ACGT", substr($0, at, 1)), 1) substr($0, at + 1)
		for (start = 1; start + 99 <= length(genome); start += 5) {
			quality = read = substr(genome, start, 100)
			gsub(/./, "I", quality)
			print "@read" start "\n" read "\n+\n" quality
		}
	}' ref.fa | gzip >"reads/$sample.fq.gz"
done
