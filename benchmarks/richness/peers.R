# Usage: Rscript peers.R TASK < cases. Each line holds a depth, then a sample's counts; each gives a line of numbers.
task <- commandArgs(trailingOnly = TRUE)[1]

cpu_seconds <- function(work) sum(system.time(capture.output(work))[c("user.self", "sys.self")])

inext <- function(level, counts, q = 0, nboot = 0, datatype = "abundance", base = "size") {
  iNEXT::estimateD(list(counts), q = q, datatype = datatype, base = base, level = level, nboot = nboot, conf = 0.9)
}

frequencies <- function(counts) {
  tally <- table(counts)
  cbind(as.numeric(names(tally)), as.numeric(tally))
}

tasks <- list(
  "inext" = function(depth, counts) inext(depth, counts)$qD,
  # With iNEXT's default of 50 bootstrap replicates.
  "inext-interval" = function(depth, counts) unlist(inext(depth, counts, nboot = 50)[c("qD", "qD.LCL", "qD.UCL")]),
  "inext-hill" = function(depth, counts) inext(depth, counts, q = 0:2)$qD,
  "inext-coverage" = function(coverage, counts) inext(coverage, counts, q = 0:2, base = "coverage")$qD,
  # The first count is the number of samples, and the others are the features' prevalences.
  "inext-pooled" = function(samples, counts) inext(samples, counts, datatype = "incidence_freq")$qD,
  "inext-seconds" = function(depth, counts) cpu_seconds(inext(depth, counts, nboot = 50)),
  "inext-hill-seconds" = function(depth, counts) cpu_seconds(inext(depth, counts, q = 0:2, nboot = 50)),
  "preseqr" = function(depth, counts) {
    tryCatch(preseqR::ds.rSAC(frequencies(counts), r = 1)(depth / sum(counts)), error = function(error) NaN)
  }
)

invisible(loadNamespace(if (startsWith(task, "inext")) "iNEXT" else "preseqR"))
for (line in readLines("stdin")) {
  numbers <- scan(text = line, quiet = TRUE)
  set.seed(0)
  cat(format(suppressWarnings(tasks[[task]](numbers[1], numbers[-1])), digits = 10), "\n")
}
