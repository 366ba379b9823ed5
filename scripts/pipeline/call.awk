# Reads the output of samtools mpileup. Prints the sample, the position, the reference's base and
# the reads' base wherever most of at least five reads agree on another base than the reference's.
$4 >= 5 {
	bases = toupper($5)
	gsub(/\^./, "", bases) # the start of a read, with its quality
	for (i = 1; i <= 4; i++) {
		base = substr("ACGT", i, 1)
		if (gsub(base, "", bases) > $4 / 2)
			print sample "\t" $2 "\t" $3 "\t" base
	}
}
