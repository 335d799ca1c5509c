# Fits one model with lavaan, and prints its results or its CPU time.
# Usage: Rscript lavaan.R JOB DATA.tsv MODEL.txt [CLUSTER]
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
data <- read.delim(arguments[2], row.names = 1)
text <- paste(readLines(arguments[3], warn = FALSE), collapse = "\n")
cluster <- if (length(arguments) > 3) arguments[4]
suppressMessages(library(lavaan))

fit <- function(...) {
  sem(text, data, meanstructure = TRUE, missing = if (anyNA(data)) "ml" else "listwise", cluster = cluster, ...)
}
cpu_seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])

if (job == "results") {
  fitted <- fit()
  table <- parTable(fitted)
  table <- table[table$free > 0 | table$op == ":=", ]
  names <- ifelse(table$op == ":=", table$lhs, paste0(table$lhs, table$op, table$rhs))
  measures <- c(
    "log-likelihood" = "logl", chi2 = "chisq", df = "df", cfi = "cfi", tli = "tli", rmsea = "rmsea", srmr = "srmr",
    aic = "aic", bic = "bic"
  )
  rows <- rbind(
    data.frame(name = names, estimate = table$est, se = table$se),
    data.frame(name = names(measures), estimate = as.numeric(fitMeasures(fitted)[measures]), se = NA)
  )
  write.table(format(rows, digits = 8, trim = TRUE), sep = "\t", quote = FALSE, row.names = FALSE)
} else if (job == "time-fit") {
  cat(min(replicate(5, cpu_seconds(fit()))))
} else if (job == "time-bootstrap") {
  cat(cpu_seconds(parameterEstimates(fit(se = "bootstrap", bootstrap = 999))))
}
