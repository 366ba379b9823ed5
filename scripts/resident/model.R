# salvo run --resident 'Rscript model.R' ::: 1 2 3 ::: 280 300
input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1))) {
  f <- strsplit(line, "\t")[[1]]; tag <- f[1]; seed <- as.integer(f[2]); temp <- as.integer(f[3])
  writeLines(if (temp <= 0) paste(tag, "fail the temperature must be positive") else sprintf('%s ok {"energy": %d}', tag, seed * temp))
}
