# Usage: Rscript richness_peers.R TASK < cases. Each line holds a depth, then a sample's counts; each gives a line of numbers.
task <- commandArgs(trailingOnly = TRUE)[1]

cpu_seconds <- function(work) sum(system.time(capture.output(work))[c("user.self", "sys.self")])

tasks <- list(
  # The estimate and 90% interval at the depth, with iNEXT's default of 50 bootstrap replicates.
  "inext" = function(depth, counts) {
    fit <- iNEXT::estimateD(counts, q = 0, datatype = "abundance", base = "size", level = depth, nboot = 50, conf = 0.9)
    c(fit$qD, fit$qD.LCL, fit$qD.UCL)
  },
  "inext-seconds" = function(depth, counts) cpu_seconds(iNEXT::iNEXT(counts, q = 0, datatype = "abundance")),
  "inext-one-depth-seconds" = function(depth, counts) cpu_seconds(tasks$inext(depth, counts)),
  "breakaway-seconds" = function(depth, counts) {
    tally <- table(counts)
    frequencies <- data.frame(index = as.numeric(names(tally)), frequency = as.numeric(tally))
    min(replicate(3, cpu_seconds(breakaway::breakaway(frequencies, print = FALSE, plot = FALSE, answers = TRUE))))
  }
)

invisible(loadNamespace(if (startsWith(task, "inext")) "iNEXT" else "breakaway"))
for (line in readLines("stdin")) {
  numbers <- scan(text = line, quiet = TRUE)
  set.seed(0)
  cat(suppressWarnings(tasks[[task]](numbers[1], numbers[-1])), "\n")
}
