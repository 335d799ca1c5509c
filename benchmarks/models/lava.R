# Fits one model with lava, and prints lavaSearch2's corrected tests or their CPU time.
# Usage: Rscript lava.R JOB DATA.tsv MODEL.txt HYPOTHESIS...
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
data <- read.delim(arguments[2], row.names = 1)
text <- paste(readLines(arguments[3], warn = FALSE), collapse = "\n")
hypotheses <- arguments[-(1:3)]
suppressMessages({
  library(lava)
  library(lavaSearch2)
  library(multcomp)
})

show <- function(frame) write.table(frame, sep = "\t", quote = FALSE, row.names = FALSE)
cpu_seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])
lavaan_fit <- function(...) lavaan::sem(text, data, meanstructure = TRUE, ...)

# lavaan reads the text and supplies the implied parameters, so that neither comes from the code under test.
lava_model <- function() {
  table <- lavaan::parTable(lavaan_fit(do.fit = FALSE))
  table <- table[table$op %in% c("=~", "~", "~~") & table$exo == 0, ]
  model <- lvm()
  for (row in split(table, seq_len(nrow(table)))) {
    value <- if (row$free == 0) row$ustart else if (row$label != "") row$label else NA
    if (row$op == "~~") {
      covariance(model) <- reformulate(row$rhs, row$lhs)
      covariance(model, row$lhs, row$rhs) <- value
    } else {
      ends <- if (row$op == "=~") c(row$rhs, row$lhs) else c(row$lhs, row$rhs)
      regression(model, to = ends[1], from = ends[2]) <- value
    }
  }
  for (name in unique(table$lhs[table$op == "=~"])) {
    latent(model) <- name
    intercept(model, name) <- 0
  }
  model
}

lava_fit <- function(model, ...) estimate(model, data, fix = FALSE, ...)

# lava's own starting values fail on some models.
lavaan_start <- function() {
  table <- lavaan::parTable(lavaan_fit())
  table <- table[table$free > 0, ]
  loading <- table$op == "=~"
  names <- ifelse(loading, paste0(table$rhs, "~", table$lhs), paste0(table$lhs, table$op, table$rhs))
  setNames(table$est, sub("~1$", "", names))
}

corrected_max_test <- function(model, ...) {
  fit <- lava_fit(model, ...)
  sCorrect(fit) <- TRUE
  names <- names(coef(fit))
  contrasts <- diag(length(names))[match(hypotheses, names), , drop = FALSE]
  dimnames(contrasts) <- list(hypotheses, names)
  list(fit = fit, test = summary(glht2(fit, linfct = contrasts, rhs = rep(0, length(hypotheses))))$test)
}

if (job == "time") {
  model <- lava_model()
  cat(min(replicate(3, cpu_seconds(corrected_max_test(model)))))
} else if (job == "results") {
  set.seed(1)
  result <- try(corrected_max_test(lava_model(), control = list(start = lavaan_start())))
  if (inherits(result, "try-error")) {
    show(data.frame(name = hypotheses, se = NA, df = NA, p = NA))
    quit()
  }
  df <- summary2(result$fit)$coef[hypotheses, "df"]
  show(data.frame(name = hypotheses, se = result$test$sigma, df = df, p = as.numeric(result$test$pvalues)))
}
